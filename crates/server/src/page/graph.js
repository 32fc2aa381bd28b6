// Tables and the jobs between them, from sources on the left to reports on the right.

import { h, svg } from "./dom.js";
import { ago, t } from "./i18n.js";

const [WIDTH, HEIGHT, COLUMN, ROW] = [210, 62, 270, 78];
const LONGEST_LABEL = 26;

/** A table stands one column to the right of the furthest one that its job reads. */
function places(jobs) {
  const depths = new Map(jobs.flatMap((it) => [[it.source, 0], [it.target, 0]]));
  for (let round = 0; round < depths.size; round++) {
    jobs.forEach((it) => depths.set(it.target, Math.min(depths.size, Math.max(depths.get(it.target), depths.get(it.source) + 1))));
  }
  const rows = [];
  const place = ([name, depth]) => [name, { x: depth * COLUMN + 1, y: (rows[depth] = (rows[depth] ?? -1) + 1) * ROW + 1 }];
  return new Map([...depths].sort(([a], [b]) => a.localeCompare(b)).map(place));
}

function freshness(inputs) {
  const behind = inputs.map((it) => it.behind_since).filter(Boolean).sort()[0];
  const waiting = inputs.reduce((sum, it) => sum + it.waiting, 0);
  if (!inputs[0].last_run) return [t("notRunYet"), "warn"];
  if (behind) return [t("behindSince", ago(behind)), "warn"];
  return waiting ? [t("rowsWait", waiting), "warn"] : [t("upToDate", ago(inputs[0].last_run)), "good"];
}

export function jobGraph(jobs, tables) {
  const at = places(jobs);
  const edge = ({ source, target, behind_since: behind }) => {
    const [from, to] = [at.get(source), at.get(target)];
    const [x, y, middle] = [from.x + WIDTH, from.y + HEIGHT / 2, (from.x + WIDTH + to.x) / 2];
    return svg("path", { class: behind ? "behind" : null, d: `M${x} ${y}C${middle} ${y} ${middle} ${to.y + HEIGHT / 2} ${to.x} ${to.y + HEIGHT / 2}` });
  };
  const label = (text, y, tone) => svg("text", { x: 10, y, class: tone }, text.length > LONGEST_LABEL + 8 ? `${text.slice(0, LONGEST_LABEL)}…` : text);
  const node = ([name, { x, y }]) => {
    const [inputs, updated] = [jobs.filter((it) => it.target === name), tables.find((it) => it.table === name)?.updated_at];
    const [state, tone] = inputs.length ? freshness(inputs) : [updated ? ago(updated) : "", "soft"];
    const lines = [label(name, 19, "name"), label(inputs.length ? t("job", inputs[0].job) : t("source"), 36, "soft"), label(state, 53, tone)];
    const box = svg("g", { transform: `translate(${x} ${y})` }, svg("title", {}, `${name}: ${state}`), svg("rect", { width: WIDTH, height: HEIGHT, rx: 8 }), lines);
    return svg("a", { href: `#${new URLSearchParams({ table: name })}`, "data-key": name }, box);
  };
  const [width, height] = [Math.max(...[...at.values()].map((it) => it.x)) + WIDTH + 1, Math.max(...[...at.values()].map((it) => it.y)) + HEIGHT + 1];
  return h("div.graph", svg("svg", { width, height }, jobs.map(edge), [...at].map(node)));
}
