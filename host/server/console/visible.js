// Text that a person decides on, shown so that no character can hide or reorder what they read.

import { html } from "./dom.js";

// Controls, format and unassigned characters, blank ones, and every space but the plain one.
const UNSEEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
const JSON_STRING = /("[^"\\]*(?:\\.[^"\\]*)*")/;

const jsonEscapes = (text) =>
  text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Marks each unseen character with its JSON escape, and keeps right-to-left words from moving their neighbours. */
export function visible(text) {
  if (/^[ -~]*$/.test(text)) return text;
  const mark = (part, index) => (index % 2 ? html("mark", {}, jsonEscapes(part)) : part);
  return html("bdi", { dir: "ltr" }, text.split(UNSEEN).map(mark));
}

export const userName = (user) => html("code", { class: "user" }, visible(user));

/** Shows all of a JSON text. The escapes leave its value as it is. */
export function visibleJson(json) {
  const parts = json.split(JSON_STRING).map((part, index) => (index % 2 ? visible(part) : part));
  return html("pre", { class: "whole" }, parts);
}
