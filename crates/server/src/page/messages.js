// What the server says, in the page's language. English is the server's own sentence, and Chinese comes from its code.

import { CONTROLS, DETAILS, ERRORS, REASONS, TERMS } from "./catalogue.js";
import { language, list, number, t } from "./i18n.js";

const FIELD = /\{(\w+)\}/g;
const MOST_LISTED = 8;
/** The numbers that are amounts. A version or an offset has no separators. */
const AMOUNTS = new Set(["from", "to", "records", "rows", "limit"]);
/** Chinese takes a space beside Latin text, but not beside a term that is Chinese itself. */
const SPACE_BEFORE_TERM = / (?=\{expected\})/;

const isEnglish = () => language === "en";
const entry = (table, code) => (Object.hasOwn(table, code) ? table[code] : undefined);

/** Undefined for a code that has no entry. */
function translate(table, { code, fields = {} }) {
  const isSent = ([, name]) => fields[name] != null;
  let template = [entry(table, code) ?? []].flat().find((it) => [...it.matchAll(FIELD)].every(isSent));
  if (entry(TERMS.expected, fields.expected)) template = template?.replace(SPACE_BEFORE_TERM, "");
  return template?.replace(FIELD, (_, name) => fieldText(name, fields[name]));
}

function fieldText(name, value) {
  if (Array.isArray(value)) {
    const more = value.length > MOST_LISTED ? [t("andMore", value.length - MOST_LISTED)] : [];
    return list([...value.slice(0, MOST_LISTED).map((item) => fieldText(name, item)), ...more]);
  }
  if (name === "error") return translate(ERRORS, { code: value }) ?? value;
  if (name === "change") return changeText(value);
  if (name === "values") return t("valuesIn", value.count, value.path);
  if (value.code) return translate(DETAILS, value);
  if (typeof value === "number") return AMOUNTS.has(name) ? number(value) : String(value);
  return entry(entry(TERMS, name) ?? {}, value) ?? value;
}

export const positionText = (position) => position && (position === "first" ? t("first") : t("after", position.after));

function changeText({ kind, path, type, old_type: oldType, new_name: newName, position }) {
  const note = (oldType && t("was", oldType)) ?? (newName && t("to", newName)) ?? positionText(position);
  const change = [t(`change.${kind}`), path, type].filter(Boolean).join(" ");
  return note ? t("withNote", change, note) : change;
}

/** A proposal's or a decision's `details` or `effects`. */
export function detailTexts(sentences, coded) {
  return sentences.map((sentence, at) => (isEnglish() ? sentence : (translate(DETAILS, coded[at]) ?? sentence)));
}

/** Undefined for a record that an earlier release quarantined, which has only an English sentence. */
export const reasonText = (fault) => (isEnglish() ? fault.reason : translate(REASONS, fault));

const controlFor = ({ action, option, command }) => entry(entry(CONTROLS, action) ?? {}, option ?? command);

function flag({ option, value }) {
  return [`--${option.replaceAll("_", "-")}`, typeof value === "string" && value].filter(Boolean).join(" ");
}

/** What the page has no control for is done on the command line. */
function remedyText(remedy) {
  const control = controlFor(remedy);
  if (control) return control[isEnglish() ? 0 : 1];
  if (remedy.action === "retry") return t("retryLater");
  if (remedy.action === "set") return t("setOption", flag(remedy));
  const words = [remedy.command.replace("_", " "), t("tablePlaceholder"), ...remedy.options.map(flag)];
  return t("runCommand", `lakegate ${words.join(" ")}`);
}

/** An error's body as `{message, hint}`. A translation keeps the `original`, which can say more. */
export function errorText({ error, hint, code, fields = {}, remedies = [] }) {
  const advice = remedies.map(remedyText);
  if (isEnglish()) return { message: error, hint: remedies.some(controlFor) ? advice.join(" ") : hint };
  const message = translate(ERRORS, { code, fields });
  if (!message) return { message: error, hint };
  if (fields.reference) advice.push(t("inServerLog", fields.reference));
  return { message, hint: advice.join(""), original: [`${code}: ${error}`, hint].filter(Boolean).join("\n") };
}
