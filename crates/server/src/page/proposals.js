// Open proposals, each as a diff with examples and a form to decide it.

import { post, session } from "./api.js";
import { act, h, problem, redraw, replace, toast } from "./dom.js";
import { when } from "./warehouse.js";
import { size, t } from "./words.js";

const SHOWN_EXAMPLES = 3;

/** The lines of one change: what goes, and what comes. */
function lines({ kind, path, type, detail }) {
  const before = detail?.replace(/^was /, "");
  if (kind === "add") return [["+", path, type, detail]];
  if (kind === "drop") return [["−", path, before]];
  if (kind === "widen" || kind === "retype") return [["−", path, before], ["+", path, type]];
  if (kind === "rename") return [["−", path], ["+", detail.replace(/^to /, "")]];
  return [["~", path, kind.replace("_", " "), detail]];
}

export function diff(changes, examples = []) {
  const line = ([sign, path, type, detail]) =>
    h(`div.${{ "+": "added", "−": "removed" }[sign] ?? "edited"}`, h("span.sign", sign), h("span", h("b", path), " ", h("span.type", type, detail && ` ${detail}`)));
  const example = (it) => h("code", { title: `${it.path} · ${it.source}, ${t("line", it.line)}` }, it.value);
  const draw = (change) => {
    const own = examples.filter((it) => it.path === change.path || it.path.startsWith(`${change.path}.`));
    const distinct = own.filter((it, at) => own.findIndex((other) => other.value === it.value) === at);
    return [lines(change).map(line), own.length > 0 && h("p.examples", h("span.soft", t("examples")), distinct.slice(0, SHOWN_EXAMPLES).map(example))];
  };
  return changes.length > 0 && h("div.diff", changes.map(draw));
}

function facts(proposal) {
  const { id, author, waiting, rewrite_bytes: rewrite, breaks_readers: breaks } = proposal;
  return [
    h("div.line", h("h2", t("proposal", id)), h("span.soft", author ? t("raisedBy", author.by) : t("raisedByData")), author?.ticket && h("span.chip", author.ticket), when(proposal.raised_at)),
    author?.reason && h("q", author.reason),
    diff(proposal.changes, proposal.examples),
    [...proposal.details, ...proposal.effects].map((detail) => h("div.detail", detail)),
    h(
      "div.chips",
      waiting > 0 && h("span.chip.warn", t("waiting", waiting)),
      h(`span.chip.${rewrite ? "warn" : ""}`, rewrite ? t("rewrite", size(rewrite)) : t("noRewrite")),
      h(`span.chip.${breaks ? "bad" : "good"}`, { title: proposal.readers }, t(breaks ? "breaks" : "safe")),
    ),
  ];
}

export function replayed({ written, quarantined }) {
  return [t("landed", written), quarantined > 0 && t("stillHeld", quarantined)].filter(Boolean).join(" ");
}

function form(path, proposal, needsTicket, refresh) {
  if (!session.may("approve")) return h("p.soft", t("cannotApprove"));
  const ticket = h("input", { name: "ticket", autocomplete: "off", placeholder: t(needsTicket ? "required" : "optional") });
  const reason = h("input", { name: "reason", autocomplete: "off", placeholder: t("neededToReject") });
  const mayIgnore = !proposal.author && proposal.changes.every((change) => change.kind === "add");
  const [ignore, errors] = [h("input", { type: "checkbox" }), h("div.wide")];
  const isOwn = proposal.author?.by === session.user.name;

  function decide(verb) {
    const leavesOut = verb === "reject" && ignore.checked;
    const needed = [verb === "reject" && [reason, "giveReason"], needsTicket && (verb === "approve" || leavesOut) && [ticket, "giveTicket"]];
    const [empty, words] = needed.find((it) => it && !it[0].value.trim()) ?? [];
    if (empty) {
      replace(errors, problem({ message: t(words) }));
      return empty.focus();
    }
    act(element, errors, async () => {
      const body = { ticket: ticket.value, reason: reason.value, ...(leavesOut && { ignore: true }) };
      const decided = await post(`${path}/proposals/${proposal.id}/${verb}`, body);
      toast([t(decided.state, proposal.id), decided.replay?.read > 0 && replayed(decided.replay)].filter(Boolean).join(" "));
      await refresh();
      document.getElementById("main").focus({ preventScroll: true });
    });
  }

  // It is no <form>, in which Enter after typing a reason to reject would approve.
  const element = h(
    "div.decision",
    h("label", t("ticket"), ticket),
    h("label.grows", t("reason"), reason),
    h("button.primary", { disabled: isOwn, onclick: () => decide("approve") }, t("approve")),
    h("button", { onclick: () => decide("reject") }, t("reject")),
    mayIgnore && h("label.check.wide", ignore, t("ignore")),
    isOwn && h("p.soft.wide", t("ownProposal")),
    errors,
  );
  return element;
}

/** A card's form is made once, so that fresh counts never disturb what is being typed. */
export function proposalCards(path, refresh) {
  const [element, cards] = [h("div"), new Map()];

  function show(open, table) {
    for (const [id, { card }] of cards) {
      if (open.some((proposal) => proposal.id === id)) continue;
      card.remove();
      cards.delete(id);
    }
    for (const proposal of open) {
      if (!cards.has(proposal.id)) {
        const [about, decision] = [h("div.about"), h("div")];
        const card = h("section.panel.proposal", { "aria-label": t("proposal", proposal.id) }, about, decision);
        cards.set(proposal.id, { card, about, decision });
        element.append(card);
      }
      const { about, decision } = cards.get(proposal.id);
      redraw(about, proposal, () => facts(proposal));
      redraw(decision, table.require_ticket, () => form(path, proposal, table.require_ticket, refresh));
    }
  }

  return { element, show };
}
