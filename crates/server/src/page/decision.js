// The form that decides a proposal.

import { post } from "./api.js";
import { guardedButton } from "./click_guard.js";
import { act, h, problem, replace, toast } from "./dom.js";
import { list, t } from "./i18n.js";
import { session } from "./session.js";

export function replayed({ written, quarantined, moved }) {
  const sentences = [(written > 0 || !moved) && t("recordsWritten", written), moved > 0 && t("moved", moved), quarantined > 0 && t("stillQuarantined", quarantined)];
  return sentences.filter(Boolean).join(" ");
}

function outcome({ state, proposal, replay, remainder }) {
  const sequel = [replay?.read + replay?.moved > 0 && replayed(replay), remainder && t("remainder", remainder)];
  return [t(state, proposal), ...sequel].filter(Boolean).join(" ");
}

/** It is made once, so that fresh counts never disturb what is being typed. All that is typed goes into `draft`. */
export function decisionForm(path, draft, refresh) {
  let proposal, needsTicket;
  const field = (name) => h("input", { name, autocomplete: "off", value: draft[name], oninput: ({ target }) => (draft[name] = target.value) });
  const [ticket, reason, errors] = [field("ticket"), field("reason"), h("div.wide")];
  const fields = [h("label", t("ticket"), ticket), h("label.grows", t("reason"), reason)];
  const approve = guardedButton("button.primary", t("approve"), () => decide("approve"));
  const reject = guardedButton("button", t("reject"), () => decide("reject"));
  const ignored = h("span");
  const ignore = h("label.check.wide", h("input", { type: "checkbox", checked: draft.ignore, onchange: ({ target }) => (draft.ignore = target.checked) }), ignored);
  const [agrees, broken] = [h("input", { type: "checkbox" }), h("span")];
  const breaks = h("label.check.wide", agrees, broken);
  const own = h("p.soft.wide", t("ownProposal"));
  // It is no <form>, in which Enter after typing a reason to reject would approve.
  const element = h("div.decision", fields, approve, reject, breaks, ignore, own, errors);
  const ticked = () => proposal.changes.filter((change) => !draft.unticked.has(change.path));

  function decide(verb) {
    const [only, leavesOut] = [ticked().map((change) => change.path), verb === "reject" && !ignore.hidden && draft.ignore];
    const isPart = only.length < proposal.changes.length;
    if (isPart && !only.length) return replace(errors, problem({ message: t("pickOne") }));
    const needed = [verb === "reject" && [reason, "giveReason"], needsTicket && (verb === "approve" || leavesOut) && [ticket, "giveTicket"]];
    const [empty, words] = needed.find((it) => it && !it[0].value.trim()) ?? [];
    if (empty) {
      replace(errors, problem({ message: t(words) }));
      return empty.focus();
    }
    const body = { expect: proposal.digest, ticket: ticket.value, reason: reason.value, ...(isPart && { only }), ...(leavesOut && { ignore: true }) };
    if (verb === "approve" && agrees.checked) body.break = proposal.breaks;
    act(element, errors, async () => {
      try {
        toast(outcome(await post(`${path}/proposals/${proposal.id}/${verb}`, body)));
        draft.isDone = true;
      } finally {
        // After a refusal too, since the proposal may have changed or been decided.
        await refresh();
      }
      document.getElementById("main").focus({ preventScroll: true });
    });
  }

  function show(latest, table) {
    [proposal, needsTicket] = [latest, table.require_ticket];
    const [isOpen, isOwn, changes] = [proposal.state === "open", proposal.author?.by === session.user.name, ticked()];
    [ticket.placeholder, reason.placeholder] = [t(needsTicket ? "required" : "optional"), t("neededToReject")];
    // What was typed for a proposal that someone else has closed stays, to be copied.
    fields.forEach((label) => (label.hidden = !isOpen && !draft.ticket && !draft.reason));
    [approve.hidden, reject.hidden, approve.disabled, own.hidden] = [!isOpen, !isOpen, isOwn, !(isOpen && isOwn)];
    ignore.hidden = !isOpen || !!proposal.author || !changes.length || changes.some((change) => change.kind !== "add");
    const consent = t("acceptBreaks", proposal.breaks.join(", "));
    // Consent is to the names that were shown.
    if (broken.textContent !== consent) agrees.checked = false;
    [breaks.hidden, broken.textContent] = [!isOpen || !proposal.breaks.length, consent];
    ignored.textContent = t("ignore", list(changes.map((change) => change.path)));
  }

  return { element, show };
}
