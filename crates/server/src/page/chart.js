// Written rows above a line and quarantined ones below it. Each has its own scale, so that a few still show.

import { h, redraw, replace, svg } from "./dom.js";
import { compact, moment, number, t } from "./i18n.js";

const COUNTS = ["written", "rescued", "quarantined"];
const MOST_BARS = 60;
const FEWEST_SLOTS = 24;
const [ABOVE, BELOW] = [70, 28];
const STEPS_IN_SECONDS = [1, 5, 15, 60, 300, 900, 3600, 21_600, 86_400, 604_800];

/** A bar for each write while they are few, and else for each stretch of time. */
function barsOf(writes) {
  const bars = writes.map((it) => ({ time: Date.parse(it.time), label: `v${it.version}`, written: it.written, quarantined: it.quarantined, rescued: it.rescued }));
  if (bars.length <= MOST_BARS) return bars;
  const [first, last] = [Math.min, Math.max].map((pick) => pick(...bars.map((bar) => bar.time)));
  const least = (last - first) / (MOST_BARS - 1);
  const step = STEPS_IN_SECONDS.map((seconds) => seconds * 1000).find((it) => it >= least) ?? least;
  const slot = (time) => Math.floor(time / step) - Math.floor(first / step);
  const sums = Array.from({ length: slot(last) + 1 }, (_, at) => ({ time: (Math.floor(first / step) + at) * step, written: 0, quarantined: 0, rescued: 0 }));
  for (const bar of bars) COUNTS.forEach((key) => (sums[slot(bar.time)][key] += bar[key]));
  return sums;
}

function draw(writes) {
  const bars = barsOf(writes);
  const [total, most] = [(key) => bars.reduce((sum, bar) => sum + bar[key], 0), (key) => Math.max(...bars.map((bar) => bar[key]))];
  const height = (bar, key, room) => (bar[key] ? Math.max(1.5, (bar[key] / most(key)) * room) : 0);
  const legend = h("div.line.legend", { "aria-live": "polite" });
  const slots = Math.max(FEWEST_SLOTS, bars.length);
  const shown = COUNTS.filter((key) => key !== "rescued" || total(key));
  let chosen = null;

  function choose(at) {
    chosen = at;
    groups.forEach((group, other) => group.classList.toggle("chosen", other === at));
    const bar = bars[at] ?? Object.fromEntries(COUNTS.map((key) => [key, total(key)]));
    const about = bar.time ? [bar.label, moment(bar.time)].filter(Boolean).join(" · ") : t("lastWrites", writes.length);
    replace(legend, shown.map((key) => h(`span.key.${key}`, t(key), " ", h("b", number(bar[key])))), h("span.soft.end", about));
  }

  const groups = bars.map((bar, at) => {
    const [x, up] = [slots - bars.length + at, height(bar, "written", ABOVE)];
    return svg(
      "g",
      { onpointerenter: () => choose(at) },
      svg("rect", { class: "slot", x, width: 1, height: 100 }),
      svg("rect", { class: "written", x: x + 0.14, width: 0.72, y: ABOVE - up, height: up }),
      svg("rect", { class: "rescued", x: x + 0.14, width: 0.72, y: ABOVE - up, height: bar.rescued && Math.max(1.5, (up * bar.rescued) / bar.written) }),
      svg("rect", { class: "quarantined", x: x + 0.14, width: 0.72, y: 100 - BELOW, height: height(bar, "quarantined", BELOW) }),
    );
  });
  const onkeydown = ({ key }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) choose(Math.max(0, Math.min(bars.length - 1, (chosen ?? bars.length) + move)));
  };
  const events = { onkeydown, onblur: () => choose(null), onpointerleave: () => choose(null) };
  const about = { role: "img", tabindex: 0, "data-key": "chart", "aria-label": `${t("activity")}. ${t("chartHelp")}` };
  const axis = svg("rect", { class: "axis", y: ABOVE + 0.6, width: slots, height: 0.8 });
  const plot = svg("svg", { viewBox: `0 0 ${slots} 100`, preserveAspectRatio: "none", ...about, ...events }, axis, groups);
  choose(null);
  const scale = h("div.scale", h("span", compact(most("written"))), h("span", most("quarantined") ? compact(most("quarantined")) : ""));
  return [legend, h("div.plot", scale, plot), h("div.line.soft.span", h("span.end", `${moment(bars[0].time)} – ${moment(writes.at(-1).time)}`))];
}

export function chart(element) {
  function show(versions) {
    const writes = versions.filter((it) => it.written !== null).reverse();
    // A replay quarantines again what was quarantined before, which is no new record.
    const counted = writes.map((it) => ({ ...it, quarantined: it.operation === "REPLAY" ? 0 : it.quarantined }));
    redraw(element, counted.map((it) => it.version), () => (counted.length ? draw(counted) : h("p.empty", t("noWrites"))));
  }
  return { show };
}
