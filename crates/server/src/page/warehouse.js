// The warehouse by layer, with what needs attention first.

import { h, panel, problem, redraw } from "./dom.js";
import { jobGraph } from "./graph.js";
import { ago, compact, moment, number, size, t } from "./i18n.js";
import { errorText } from "./messages.js";

const LAYERS = ["ods", "dwd", "dws", "ads", null];

export const needsAttention = (it) => it.open_proposals + it.quarantined + it.outside_changes.length > 0;
export const when = (time) => time && h("time", { datetime: time, title: moment(time) }, ago(time));
export const figure = (label, value, tone = "") => h(`div.${tone}`, h("dt", label), h("dd", value));

const link = (it) => `#${new URLSearchParams({ table: it.table })}`;

/** A decision comes before a change from outside, and that before records which only wait. */
function byUrgency(a, b) {
  const [first, second] = [a, b].map((it) => [Math.sign(it.open_proposals), it.outside_changes.length, it.quarantined]);
  return second.map((count, at) => count - first[at]).find(Boolean) ?? a.table.localeCompare(b.table);
}

/** A table with no layer in its policy is shown with the folder that it is in. */
function byLayer(tables) {
  const layerOf = (it) => it.layer ?? LAYERS.find((layer) => it.table.startsWith(`${layer}.`)) ?? null;
  const groups = LAYERS.map((layer) => [layer, tables.filter((it) => layerOf(it) === layer)]);
  return groups.filter(([, members]) => members.length);
}

const layerTitle = (layer) => (layer ? [h("b", layer.toUpperCase()), " ", t(layer)] : t("noLayer"));

function badges(it) {
  const counts = [["nProposals", it.open_proposals, "ask"], ["nOutside", it.outside_changes.length, "bad"], ["nQuarantined", it.quarantined, "warn"]];
  return counts.filter(([, count]) => count).map(([words, count, tone]) => h(`span.chip.${tone}`, t(words, count)));
}

/** A search box over a list of tables, which is drawn by `draw` whenever either changes. */
function searchable(draw) {
  const list = h("div");
  let shown = [{ tables: [] }];
  const show = (...latest) => {
    shown = latest;
    const [{ tables }, current] = shown;
    const found = tables.filter((it) => it.table.toLowerCase().includes(box.value.trim().toLowerCase()));
    redraw(list, [found, current], () => (found.length ? draw(found, current) : h("p.empty", t(tables.length ? "noMatch" : "noTables"))));
  };
  const box = h("input", {
    type: "search",
    placeholder: `${t("filter")}  /`,
    "aria-label": t("filter"),
    oninput: () => show(...shown),
    onkeydown: (event) => event.key === "Enter" && list.querySelector("a")?.click(),
  });
  return { box, list, show };
}

export function sidebar() {
  const entry = (it, current) => {
    const tone = it.open_proposals ? "ask" : it.outside_changes.length ? "bad" : "warn";
    const count = it.open_proposals || it.outside_changes.length || it.quarantined;
    const title = badges(it).map((badge) => badge.textContent).join(", ");
    const attributes = { href: link(it), "data-key": it.table, "aria-current": it.table === current && "page" };
    return h("a", attributes, h("span", it.table), count > 0 && h(`span.chip.${tone}`, { title }, compact(count)));
  };
  const { box, list, show } = searchable((tables, current) =>
    byLayer(tables).map(([layer, members]) => [h("h2", layerTitle(layer)), members.map((it) => entry(it, current))]),
  );
  return { element: [box, list], show };
}

export function warehouseView() {
  const card = (it) =>
    h(
      "a.card",
      { href: link(it), "data-key": it.table },
      h("strong", it.table),
      h("span.soft", `${t("nRows", it.rows)} · ${size(it.bytes)}`),
      h("span.soft", `${t(it.evolution)} · `, when(it.updated_at)),
      needsAttention(it) && h("span.chips", badges(it)),
    );
  const layer = ([name, members]) => h("section.layer", h("h2", layerTitle(name)), members.toSorted(byUrgency).map(card));
  const layers = searchable((tables) => h("div.layers", byLayer(tables).map(layer)));
  const [figures, attention, graph] = [h("dl.figures"), h("div"), h("div")];
  const row = (it) => h("a.row", { href: link(it), "data-key": it.table }, h("strong", it.table), h("span.chips", badges(it)), when(it.updated_at));

  function show(warehouse) {
    const { tables, coded_errors: errors } = warehouse;
    const [rows, bytes, quarantined, open] = ["rows", "bytes", "quarantined", "open_proposals"].map((key) => tables.reduce((sum, it) => sum + it[key], 0));
    redraw(figures, [tables.length, rows, bytes, quarantined, open], () => [
      figure(t("tables"), number(tables.length)),
      figure(t("rows"), number(rows)),
      figure(t("size"), size(bytes)),
      figure(t("quarantinedRecords"), number(quarantined), quarantined ? "warn" : ""),
      figure(t("openProposals"), number(open), open ? "ask" : ""),
    ]);
    const waiting = tables.filter(needsAttention).sort(byUrgency);
    redraw(attention, [waiting, errors], () => [
      errors.map(errorText).map((text, at) => problem({ ...text, message: `${errors[at].table}: ${text.message}` })),
      waiting.map(row),
      waiting.length + errors.length === 0 && h("p.empty", t("allClear")),
    ]);
    const { jobs } = warehouse;
    // Its times are text, so it is drawn again as they age.
    redraw(graph, [jobs, tables.map((it) => it.version), Math.floor(Date.now() / 60_000)], () => jobs.length > 0 && panel("jobs", t("jobs"), jobGraph(jobs, tables)));
    layers.show(warehouse);
  }

  const heading = h("div.heading", h("h1", t("warehouse")), figures);
  return { element: h("div.view.warehouse", heading, panel("attention", t("attention"), attention), graph, layers.box, layers.list), show };
}
