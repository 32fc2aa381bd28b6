// One table: what waits for a decision, then its traffic, schema and past.

import { get, tablePath } from "./api.js";
import { chart } from "./chart.js";
import { recordPositions } from "./click_guard.js";
import { h, panel, problem, redraw, replace } from "./dom.js";
import { number, size, t } from "./i18n.js";
import { proposalCards } from "./proposals.js";
import { quarantinedRecords } from "./quarantine.js";
import { schemaTree } from "./schema.js";
import { outsideChanges, timeline } from "./timeline.js";
import { figure, when } from "./warehouse.js";

const CHARTED_VERSIONS = 500;

function heading(table) {
  const facts = [table.layer?.toUpperCase(), table.environment, t(table.evolution), t(table.validation), table.require_ticket && t("needsTicket")];
  return [
    h("div", h("h1", table.table), h("div.chips", facts.filter(Boolean).map((fact) => h("span.chip", fact)))),
    h(
      "dl.figures",
      figure(t("rows"), number(table.rows)),
      figure(t("quarantinedRecords"), number(table.quarantined), table.quarantined ? "warn" : ""),
      figure(t("size"), size(table.bytes)),
      figure(t("version"), number(table.version)),
      figure(t("updated"), when(table.updated_at)),
    ),
  ];
}

export function tableView(name, refresh) {
  const path = tablePath(name);
  const [head, outside, bars, schema, policy] = ["div.heading", "div", "div", "div", "dl.settings"].map((it) => h(it));
  const [proposals, quarantine, decisions, traffic] = [proposalCards(path, refresh), quarantinedRecords(path, refresh), timeline(path), chart(bars)];
  const columns = h(
    "div.columns",
    { hidden: true },
    h("div", outside, proposals.element, panel("activity", t("activity"), bars), quarantine.element),
    h("div", panel("schema", t("schema"), schema), decisions.element, h("details.panel", h("summary", h("h2", t("policy"))), policy)),
  );
  const errors = h("div");
  let [versions, shownVersion, turn, shownTurn] = [[], null, 0, 0];

  async function draw() {
    const [mine, table] = [++turn, await get(path)];
    if (table.version === shownVersion) return;
    // Only the versions since the last look are asked for, with some to spare for those that are committed meanwhile.
    const gap = shownVersion === null || table.version < shownVersion ? Infinity : table.version - shownVersion;
    const routes = ["proposals", `history?limit=${Math.min(CHARTED_VERSIONS, gap * 2 + 20)}`];
    const [all, latest] = await Promise.all([...routes.map((route) => get(`${path}/${route}`)), quarantine.load(table), decisions.load()]);
    if (mine < shownTurn) return;
    const older = gap === Infinity ? [] : versions.filter((it) => it.version < latest.at(-1)?.version);
    [versions, shownVersion, shownTurn] = [[...latest, ...older].slice(0, CHARTED_VERSIONS), table.version, mine];
    const proposed = all.filter((proposal) => proposal.state === "open").flatMap((proposal) => proposal.changes);
    redraw(head, table, () => heading(table));
    redraw(outside, table.outside_changes, () => outsideChanges(path, table.outside_changes, refresh));
    redraw(schema, [table.schema, table.partition_columns, proposed], () => schemaTree(table, proposed));
    const settings = table.settings.filter((it) => it.value !== null);
    redraw(policy, settings, () => settings.map((it) => figure(it.key, [it.value, " ", h("span.soft", t(`origin.${it.origin}`))])));
    proposals.show(all, table);
    traffic.show(versions);
    if (!columns.hidden) return;
    columns.hidden = false;
    recordPositions();
  }

  async function load() {
    try {
      await draw();
      replace(errors);
    } catch (failure) {
      if (!failure.status || failure.status === 401) throw failure;
      replace(errors, problem(failure));
    }
  }

  return { element: h("div.view", h("a.back", { href: "#" }, `← ${t("warehouse")}`), head, errors, columns), load };
}
