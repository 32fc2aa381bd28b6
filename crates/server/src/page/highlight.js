// Finding a fault's path in a record's own text, which parsing and printing again would change.

const TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\],:]|[^\s"{}[\],:]+/gs;

/** The names in a path such as geo.`lat.deg`, in lower case, since fields match in any. */
export function segments(path) {
  const names = path.match(/`(?:[^`]|``)*`|[^.]+/g) ?? [];
  return names.map((name) => (name.startsWith("`") ? name.slice(1, -1).replaceAll("``", "`") : name).toLowerCase());
}

/** Whether the value under these keys, null for an array's element, is at one of `paths` in the table. */
export function isAt(keys, paths, table) {
  const aliases = (table.settings.find((it) => it.key === "lakegate.aliases")?.value ?? "").split(",").map((pair) => pair.split("=").map((it) => segments(it.trim())));
  const isSame = (a, b) => a.length === b.length && a.every((name, at) => name === b[at]);
  let [type, place] = [table.schema, []];
  for (const key of keys) {
    const name = key === null ? "element" : type?.type === "map" ? "value" : key.toLowerCase();
    const column = aliases.find(([from]) => isSame(from, [...place, name]))?.[1]?.at(-1) ?? name;
    place = [...place, column];
    type = type?.elementType ?? type?.valueType ?? type?.fields?.find((field) => field.name.toLowerCase() === column)?.type;
  }
  return paths.some((path) => isSame(segments(path), place));
}

function keyOf(token) {
  try {
    return String(JSON.parse(token));
  } catch {
    return token;
  }
}

/** The [start, end] of each outermost key and value at one of `paths`, in order. */
export function invalidRanges(text, paths, table) {
  const [open, ranges] = [[], []];
  const valueEnded = (start, end) => {
    if (!open.length || !isAt(open.map((it) => it.key), paths, table)) return;
    const from = open.at(-1).keyStart ?? start;
    while (ranges.at(-1)?.[0] >= from) ranges.pop();
    ranges.push([from, end]);
  };
  for (const { 0: token, index } of paths.length ? text.matchAll(TOKEN) : []) {
    const [inside, end] = [open.at(-1), index + token.length];
    if (token === "{" || token === "[") open.push({ start: index, isObject: token === "{", wantsKey: token === "{", key: null });
    else if (!inside || token === ":") continue;
    else if (token === "}" || token === "]") valueEnded(open.pop().start, end);
    else if (token === ",") inside.wantsKey = inside.isObject;
    else if (inside.wantsKey) Object.assign(inside, { wantsKey: false, key: keyOf(token), keyStart: index });
    else valueEnded(index, end);
  }
  return ranges;
}
