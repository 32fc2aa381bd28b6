// Proposals, each as a card with a diff, examples and a form to decide it.

import { pauseButtons } from "./click_guard.js";
import { decisionForm } from "./decision.js";
import { diff, changeCounts } from "./diff.js";
import { h, redraw } from "./dom.js";
import { size, t } from "./i18n.js";
import { detailTexts } from "./messages.js";
import { session } from "./session.js";
import { when } from "./warehouse.js";

const STREAM_TONES = { none: "good", restart: "warn" };

function consequences({ waiting, rewrite_bytes: rewrite, breaks_queries: breaks, streams, queries, breaks: consumers }) {
  const tone = STREAM_TONES[streams] ?? "bad";
  return [
    h(
      "div.chips",
      waiting > 0 && h("span.chip.warn", t("waiting", waiting)),
      h(`span.chip.${rewrite ? "warn" : ""}`, rewrite ? t("rewrite", size(rewrite)) : t("noRewrite")),
      h(`span.chip.${breaks ? "bad" : "good"}`, t(breaks ? "breaks" : "safe")),
      h(`span.chip.${tone}`, t(`streams.${streams}`)),
    ),
    h("div.notice.bad", consumers.length > 0 && h("p", t("breaksConsumers", consumers.join(", "))), breaks && h("p", t(`queries.${queries}`)), tone === "bad" && h("p", t(`advice.${streams}`))),
  ];
}

/** Who closed a proposal while it was on the page. One that no longer applies was closed by nobody. */
function closedNotice({ state, closing }, dismiss) {
  const who = state === "outdated" ? t("outdated") : t(`${state}By`, closing.by);
  const line = [h("strong", who), closing?.ticket && h("span.chip", closing.ticket), closing?.reason && h("q", closing.reason)];
  return h(`div.notice.line.${state === "approved" ? "good" : "warn"}`, line, h("button.link.end", { onclick: dismiss, "data-key": "dismiss" }, t("dismiss")));
}

function card(path, draft, refresh, drawAgain) {
  const [about, form] = [h("div.about"), session.may("approve") ? decisionForm(path, draft, refresh) : null];
  const [changed, roleNotice] = [h("p.notice.warn", { "aria-live": "polite" }, t("changedMeanwhile")), h("p.soft", t("cannotApprove"))];
  const element = h("section.panel.proposal", about, changed, form?.element ?? roleNotice);
  let digest;

  function tick({ path }) {
    const onchange = ({ target }) => {
      draft.unticked[target.checked ? "delete" : "add"](path);
      drawAgain();
    };
    return h("input", { type: "checkbox", checked: !draft.unticked.has(path), "aria-label": t("include", path), title: t("include", path), "data-key": path, onchange });
  }

  function dismiss() {
    draft.isDone = true;
    drawAgain();
  }

  function facts(proposal) {
    const { id, author, changes, state } = proposal;
    const hasChoice = changes.length > 1 || changes.some((change) => draft.unticked.has(change.path));
    const maySplit = form && state === "open" && !author && hasChoice;
    return [
      h("div.line", h("h2", t("proposal", id)), h("span.soft", author ? t("raisedBy", author.by) : t("raisedByData")), author?.ticket && h("span.chip", author.ticket), when(proposal.raised_at)),
      state !== "open" && closedNotice(proposal, dismiss),
      author?.reason && h("q", author.reason),
      changeCounts(changes),
      diff(changes, proposal.examples, (change) => maySplit && tick(change)),
      [...detailTexts(proposal.details, proposal.coded_details), ...detailTexts(proposal.effects, proposal.coded_effects)].map((text) => h("div.detail", text)),
      state === "open" && consequences(proposal),
    ];
  }

  function show(proposal, table) {
    const [isOpen, scrolled] = [proposal.state === "open", about.querySelector(".diff")?.scrollTop ?? 0];
    element.ariaLabel = t("proposal", proposal.id);
    element.classList.toggle("closed", !isOpen);
    redraw(about, proposal, () => facts(proposal));
    about.querySelector(".diff")?.scrollTo(0, scrolled);
    form?.show(proposal, table);
    [changed.hidden, roleNotice.hidden] = [!isOpen || proposal.digest === draft.firstDigest, !isOpen];
    if (digest && digest !== proposal.digest) pauseButtons(element);
    digest = proposal.digest;
  }

  return { element, show };
}

/** An open proposal gets a draft when it is first seen. What is left of one that someone else split inherits it. */
function draftOf(path, { id, state, raised_at: raisedAt, digest }) {
  const [origin, key] = [`${path} ${raisedAt}`, `${path} ${raisedAt} ${id}`];
  if (state === "open" && !session.drafts.has(key)) {
    const { ticket = "", reason = "", unticked } = [...session.drafts.values()].findLast((it) => it.origin === origin && !it.isDone) ?? {};
    session.drafts.set(key, { origin, ticket, reason, unticked: new Set(unticked), ignore: false, firstDigest: digest, isDone: false });
  }
  return session.drafts.get(key);
}

/** A card stays until this reviewer has decided it, or has dismissed the news that someone else did. */
export function proposalCards(path, refresh) {
  const [element, cards] = [h("div"), new Map()];

  let drawAgain;
  function show(proposals, table) {
    drawAgain = () => show(proposals, table);
    const shown = new Map(proposals.map((proposal) => [draftOf(path, proposal), proposal]).filter(([draft]) => draft && !draft.isDone));
    for (const [draft, gone] of cards) {
      if (shown.has(draft)) continue;
      gone.element.remove();
      cards.delete(draft);
    }
    for (const [draft, proposal] of shown) {
      if (!cards.has(draft)) {
        cards.set(draft, card(path, draft, () => refresh().then(() => drawAgain()), () => drawAgain()));
        element.append(cards.get(draft).element);
      }
      cards.get(draft).show(proposal, table);
    }
  }

  return { element, show };
}
