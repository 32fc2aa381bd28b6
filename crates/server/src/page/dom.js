// Building the page. Whatever is not an element goes in as text, so no data can become markup.

import { t } from "./i18n.js";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  append(element, children);
  return element;
}

function append(element, children) {
  for (const child of [children].flat(Infinity)) {
    if (child !== false && child != null) element.append(child);
  }
}

/** `h("a.chip.warn", {href}, "text")`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const element = fill(document.createElement(tag), attributes, children);
  classes.filter(Boolean).forEach((name) => element.classList.add(name));
  return element;
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function replace(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

const drawn = new WeakMap();

/** Draws again only if `data` differs from last time, and keeps the keyboard's place. */
export function redraw(element, data, draw) {
  const signature = JSON.stringify(data);
  if (drawn.get(element) === signature) return;
  drawn.set(element, signature);
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  replace(element, draw());
  if (key) [...element.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key)?.focus({ preventScroll: true });
}

export function panel(name, title, ...children) {
  return h(`section.panel.${name}`, { "aria-label": title }, h("h2", title), children);
}

export function problem({ message, hint, original }) {
  const details = original && h("details", h("summary", t("original")), h("small", { lang: "en" }, original));
  return h("div.problem", { role: "alert" }, message, hint && h("small", hint), details);
}

let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 8000);
}

/** Runs one request at a time from a group of controls, and shows in `errors` why it failed. */
export async function act(controls, errors, request) {
  if (controls.ariaBusy === "true") return;
  controls.ariaBusy = "true";
  replace(errors);
  try {
    await request();
  } catch (failure) {
    replace(errors, problem(failure));
  } finally {
    controls.ariaBusy = "false";
  }
}
