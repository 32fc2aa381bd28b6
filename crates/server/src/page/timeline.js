// A table's decisions, and the changes that other engines made to it.

import { getMany, post } from "./api.js";
import { guardedButton } from "./click_guard.js";
import { diff } from "./diff.js";
import { act, h, panel, redraw } from "./dom.js";
import { t } from "./i18n.js";
import { detailTexts } from "./messages.js";
import { session } from "./session.js";
import { when } from "./warehouse.js";

const SHOWN_CHANGES = 5;
const FIRST_ENTRIES = 100;

function event(entry) {
  const hidden = entry.changes.length - SHOWN_CHANGES;
  const operation = entry.version === 0 ? "CREATE TABLE" : entry.operation;
  const who = [`v${entry.version}`, entry.by, entry.outside && t("anotherEngine")].filter(Boolean).join(" · ");
  return h(
    `li.${entry.outside ? "bad" : { APPROVE: "good", REJECT: "warn" }[entry.operation] ?? ""}`,
    h("div.line", h("strong", t(operation)), entry.proposal && h("span", t("proposal", entry.proposal)), entry.ticket && h("span.chip", entry.ticket)),
    h("div.line.soft", h("span", who), when(entry.time)),
    entry.reason && h("q", entry.reason),
    diff(entry.changes.slice(0, SHOWN_CHANGES)),
    hidden > 0 && h("details", h("summary.soft", t("andMore", hidden)), diff(entry.changes.slice(SHOWN_CHANGES))),
    detailTexts(entry.details, entry.coded_details).map((text) => h("div.detail", text)),
  );
}

/** `changes` are newest first. */
export function outsideChanges(path, changes, refresh) {
  const errors = h("div");
  const acknowledge = (button) => act(button, errors, () => post(`${path}/acknowledge`, { through: changes[0].version }).then(refresh));
  const button = session.may("approve") && guardedButton("button", t("acknowledge"), acknowledge, { "data-key": "seen" });
  return changes.length > 0 && panel("outside", t("outside"), h("ol.timeline", changes.map(event)), errors, button);
}

export function timeline(path) {
  const [entries, errors, notice] = [h("ol.timeline"), h("div"), h("span.soft")];
  let [wanted, turn] = [FIRST_ENTRIES, 0];

  async function load() {
    const [mine, count] = [++turn, wanted];
    const found = await getMany(`${path}/history`, count + 1, (before) => ({ decisions: true, skip: before.length }));
    if (mine !== turn) return;
    redraw(entries, found, () => (found.length ? found.slice(0, count).map(event) : h("li.empty", t("noChanges"))));
    [notice.textContent, footer.hidden] = [t("latestOnly", count), found.length <= count];
  }

  function showOlder() {
    wanted *= 4;
    return load();
  }

  const footer = h("div.line.more", { hidden: true }, notice, h("button.quiet", { onclick: () => act(footer, errors, showOlder) }, t("older")));
  return { element: panel("changes", t("timeline"), entries, errors, footer), load };
}
