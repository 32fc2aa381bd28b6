// Buttons that take no click which may have been aimed at something else.

import { h } from "./dom.js";

const PAUSE_MS = 1000;
const [positions, timers] = [new WeakMap(), new WeakMap()];
const buttonsIn = (element) => element.querySelectorAll("button.guarded");

/** It ignores the second click of a double click, and any click just after it appeared or moved. */
export function guardedButton(selector, label, action, attributes = {}) {
  const onclick = ({ detail: clicks }) => clicks <= 1 && button.ariaDisabled !== "true" && action(button);
  const button = h(`${selector}.guarded`, { ...attributes, onclick }, label);
  return button;
}

function positionOf(button) {
  const { left, top } = button.getBoundingClientRect();
  return [left + scrollX, top + scrollY].map(Math.round).join();
}

function pause(button) {
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), PAUSE_MS));
}

/** For when what the buttons decide on has changed. */
export const pauseButtons = (element) => buttonsIn(element).forEach(pause);

/** For a view's first drawing, which moves nothing from under the pointer. */
export const recordPositions = () => buttonsIn(document).forEach((button) => positions.set(button, positionOf(button)));

new MutationObserver(() => {
  [...buttonsIn(document)].filter((button) => positions.get(button) !== positionOf(button)).forEach(pause);
  recordPositions();
}).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
