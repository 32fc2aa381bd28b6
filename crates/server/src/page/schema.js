// A schema as a tree, with what open proposals would add or change.

import { h } from "./dom.js";
import { segments } from "./highlight.js";
import { t } from "./i18n.js";

/** A larger schema starts folded. */
const UNFOLDED_FIELDS = 40;

function outline(type) {
  if (type.type === "array") return `array<${outline(type.elementType)}>`;
  if (type.type === "map") return `map<${outline(type.keyType)}, ${outline(type.valueType)}>`;
  return type.type ?? type;
}

/** The struct inside any arrays and maps, and its path. */
function innermost(type, path) {
  if (type.type === "array") return innermost(type.elementType, [...path, "element"]);
  if (type.type === "map") return innermost(type.valueType, [...path, "value"]);
  return [type.fields, path];
}

export function schemaTree(table, proposed) {
  const byPlace = Map.groupBy(proposed, (change) => JSON.stringify(segments(change.path).slice(0, change.kind === "add" ? -1 : undefined)) + (change.kind === "add"));
  const changesAt = (path, areAdditions) => byPlace.get(JSON.stringify(path) + areAdditions) ?? [];
  const open = table.schema.fields.length <= UNFOLDED_FIELDS;

  function field({ name, type, nullable, metadata }, parent) {
    const path = [...parent, name.toLowerCase()];
    const isPartition = !parent.length && table.partition_columns.includes(name);
    const marks = [!nullable && "NOT NULL", isPartition && t("partition"), metadata["lakegate.anyKind"] && t("anyKind")];
    const row = [
      h("b", name),
      marks.filter(Boolean).map((mark) => h("span.chip", mark)),
      changesAt(path, false).length > 0 && h("span.chip.ask", t("proposed")),
      h("span.type", metadata.__CHAR_VARCHAR_TYPE_STRING ?? outline(type)),
      metadata.comment && h("small", String(metadata.comment)),
    ];
    const [fields, inside] = innermost(type, path);
    return h("li", fields ? h("details", { open }, h("summary.field", row), list(fields, inside)) : h("div.field", row));
  }

  function list(fields, path) {
    const ghost = (change) => h("li", h("div.field.ghost", h("b", change.path.match(/(`([^`]|``)*`|[^.]+)$/)?.[0]), h("span.chip.ask", t("proposed")), h("span.type", change.type)));
    return h("ul.tree", fields.map((it) => field(it, path)), changesAt(path, true).map(ghost));
  }

  return list(table.schema.fields, []);
}
