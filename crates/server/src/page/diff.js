// Changes of schema, a line each.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import { positionText } from "./messages.js";

const SHOWN_EXAMPLES = 3;
const SIGNS = { add: ["added", "+"], drop: ["removed", "−"] };

/** What follows a change's path. */
function description({ kind, type, detail, old_type: oldType, new_name: newName, position }) {
  const soft = (...parts) => h("span.type", parts.filter(Boolean).join(" "));
  if (kind === "add") return soft(type, positionText(position));
  if (kind === "drop") return soft(oldType);
  if (kind === "widen" || kind === "retype") return soft(`${oldType} → ${type}`);
  if (kind === "rename") return ["→ ", h("b", newName), " ", soft(t("keepsValues"))];
  if (kind === "merge") return ["→ ", h("b", newName), " ", soft(t("change.merge"))];
  return soft(t(`change.${kind}`), kind === "describe" ? detail : positionText(position));
}

/** `control` may put an element at the end of a change's line. */
export function diff(changes, examples = [], control = () => null) {
  const example = (it) => h("code", { title: `${it.path} · ${it.source}, ${t("line", it.line)}` }, it.value);
  const draw = (change) => {
    const [tone, sign] = SIGNS[change.kind] ?? ["edited", "~"];
    const own = examples.filter((it) => it.path === change.path || it.path.startsWith(`${change.path}.`));
    const distinct = own.filter((it, at) => own.findIndex((other) => other.value === it.value) === at);
    return [
      h(`div.${tone}`, h("span.sign", sign), h("span", h("b", change.path), " ", description(change)), control(change)),
      own.length > 0 && h("p.examples", h("span.soft", t("examples")), distinct.slice(0, SHOWN_EXAMPLES).map(example)),
    ];
  };
  return changes.length > 0 && h("div.diff", changes.map(draw));
}

/** How many changes there are of each kind. A long diff scrolls, and may hide a drop at its end. */
export function changeCounts(changes) {
  const groups = Map.groupBy(changes, ({ kind }) => ({ add: "nAdded", drop: "nDropped", rename: "nRenamed", widen: "nRetyped", retype: "nRetyped" })[kind] ?? "nOther");
  const kinds = [...groups].map(([words, members]) => t(words, members.length));
  return changes.length > 1 && h("p.change-counts", h("strong", t("nChanges", changes.length)), kinds.length > 1 && h("span.soft", ` · ${kinds.join(" · ")}`));
}
