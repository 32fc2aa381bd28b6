// Quarantined records, newest first, with the offending values highlighted.

import { LONGEST_LIST, get, getMany, post } from "./api.js";
import { guardedButton } from "./click_guard.js";
import { replayed } from "./decision.js";
import { act, h, problem, replace, toast } from "./dom.js";
import { invalidRanges, isAt } from "./highlight.js";
import { number, t } from "./i18n.js";
import { reasonText } from "./messages.js";
import { session } from "./session.js";
import { when } from "./warehouse.js";

const FIRST_RECORDS = 10;
const MORE_RECORDS = 100;
/** Their ids must fit in one request. */
const MOST_DISCARDED = 2000;
const SHOWN_FAULTS = 4;
/** Of a longer record, the box starts at the first mark. */
const SHORT_RECORD = 600;
const KINDS = ["unknown_field", "type_mismatch", "missing_required", "duplicate_key", "malformed", "column_limit", "too_large", "constraint"];

/** The reason, unless the fault's kind says as much. One that has no code is quoted as it was stored. */
function why(fault) {
  if (fault.kind === "unknown_field" && fault.need === "column") return null;
  return reasonText(fault) ?? h("q", { lang: "en" }, fault.reason);
}

function highlighted(record, table) {
  const paths = record.faults.map((fault) => fault.path).filter(Boolean);
  if (record.cells && paths.length) {
    const cell = ([name, text]) => h(name && isAt([name], paths, table) ? "mark" : "span", h("span.soft", `${name ?? ""}: `), text);
    return record.cells.flatMap((it) => [cell(it), "   "]);
  }
  const parts = [];
  let at = 0;
  for (const [start, end] of invalidRanges(record.record, paths, table)) {
    parts.push(record.record.slice(at, start), h("mark", record.record.slice(start, end)));
    at = end;
  }
  return [parts, record.record.slice(at), record.truncated && "…"];
}

function item(record, table, discard) {
  const fault = (it) => h("span.fault", h("span.chip.warn", t(it.kind)), it.path && h("b", it.path), h("span.soft", why(it)));
  const place = record.topic ? t("offset", String(record.offset)) : t("line", record.line);
  const [hidden, isLong] = [record.faults.length - SHOWN_FAULTS, record.record.length > SHORT_RECORD];
  const onclick = () => discard([record], t("confirmDiscard", record.id), t("discarded", record.id));
  const text = h("pre", { tabindex: isLong && 0 }, highlighted(record, table));
  if (isLong) requestAnimationFrame(() => (text.scrollTop = (text.querySelector("mark")?.offsetTop ?? 0) - 40));
  return h(
    "li",
    h("div.faults", record.faults.slice(0, SHOWN_FAULTS).map(fault), hidden > 0 && h("span.soft", t("andMore", hidden))),
    text,
    h("div.line.soft", h("span", `#${record.id} · ${record.source} · ${place}`), session.may("admin") && h("button.link", { onclick }, t("discard")), when(record.held_at)),
  );
}

export function quarantinedRecords(path, refresh) {
  const [list, errors, total, footer] = [h("ol.records"), h("div"), h("span.chip.warn"), h("div.line.more")];
  const kind = h("select", { "aria-label": t("fault"), onchange: () => ask(FIRST_RECORDS, null) }, ["", ...KINDS].map((value) => h("option", { value })));
  const fresh = h("button.quiet", { hidden: true, onclick: () => ask(wanted, null) });
  const replay = session.may("approve") && guardedButton("button", t("replay"), () => decide(async () => replayed(await post(`${path}/quarantine/replay`, {}))));
  const tools = h("div.tools", fresh, kind, replay);
  const element = h("section.panel.quarantine", { "aria-label": t("quarantinedRecords") }, h("div.line", h("h2", t("quarantinedRecords")), total, tools), errors, list, footer);
  const matching = (counts, value = kind.value) => (value ? (counts.kinds[value] ?? 0) : counts.records);
  const getCounts = (query = "") => get(`${path}/quarantine/counts${query}`);
  // `listed` has the counts of the quarantine that the list is drawn from. Of overlapping requests, the last one draws.
  let [table, listed, wanted, turn] = [null, null, FIRST_RECORDS, 0];

  const decide = (request) => act(element, errors, () => request().then(toast).finally(refresh));

  function discard(records, question, answer) {
    if (!confirm(question)) return;
    decide(() => post(`${path}/quarantine/discard`, { ids: records.map((record) => record.id) }).then(() => answer));
  }

  function drawCounts(counts) {
    for (const option of kind.options) option.textContent = t("withNote", t(option.value || "anyFault"), matching(counts, option.value));
    const arrived = matching(counts) - matching(listed);
    [total.textContent, fresh.textContent, fresh.hidden] = [number(counts.records), t("showNew", arrived), arrived <= 0];
    total.hidden = tools.hidden = counts.records === 0;
  }

  function drawFooter(records) {
    const [shown, left] = [records.length, matching(listed) - records.length];
    const more = (count, label) => h("button.quiet", { onclick: () => ask(shown + count, listed) }, label);
    const discardShown = () => discard(records, t("confirmDiscardMany", shown), t("discardedMany", shown));
    replace(
      footer,
      left > 0 && h("span.soft", t("shownOf", shown, shown + left)),
      left > MORE_RECORDS && more(MORE_RECORDS, t("more", MORE_RECORDS)),
      left > 0 && more(LONGEST_LIST, left > LONGEST_LIST ? t("more", LONGEST_LIST) : t("showAll", shown + left)),
      session.may("admin") && shown >= FIRST_RECORDS && shown <= MOST_DISCARDED && h("button.link.end", { onclick: discardShown }, t("discardShown", shown)),
    );
  }

  async function drawList() {
    const [mine, filter, isFresh] = [++turn, kind.value && { kind: kind.value }, !listed];
    try {
      const counts = listed ?? (await getCounts());
      const after = (before) => before.at(-1)?.id ?? `${counts.last_batch}-0`;
      const count = Math.min(wanted, matching(counts));
      const records = await getMany(`${path}/quarantine`, count, (before) => ({ newest_first: true, ...filter, after: after(before) }));
      if (mine !== turn) return;
      [listed, list.ariaBusy] = [counts, "false"];
      replace(list, records.length ? records.map((record) => item(record, table, discard)) : h("li.empty", t(counts.records ? "noneOfKind" : "noneQuarantined")));
      drawFooter(records);
      if (isFresh) drawCounts(counts);
    } catch (failure) {
      if (mine !== turn) return;
      [listed, list.ariaBusy] = [null, "false"];
      replace(list, h("li", problem(failure), h("button.quiet", { onclick: () => ask(wanted, null) }, t("retry"))));
      replace(footer);
    }
  }

  function ask(count, from) {
    [wanted, listed, list.ariaBusy] = [count, from, "true"];
    return drawList();
  }

  /** New records are announced and not drawn, so that the list stays still under its reader. */
  async function load(latest) {
    table = latest;
    const basis = listed;
    if (basis && matching(basis)) {
      const [now, kept] = await Promise.all([getCounts(), getCounts(`?last_batch=${basis.last_batch}`)]);
      if (listed === basis && kept.digest === basis.digest) return drawCounts(now);
    }
    listed = null;
    await drawList();
  }

  return { element, load };
}
