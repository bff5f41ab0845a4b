// Long texts and JSON, shown so that they can be read.

import { fill, html } from "./dom.js";
import { count } from "./format.js";
import { pretty } from "./json.js";
import { checkbox, note } from "./widgets.js";

const MOST_CHARACTERS = 50_000;
// A JSON string, which clipping may have left open, and the punctuation after it.
const JSON_STRING = /"((?:[^"\\]|\\.?)*)"?(\s*:|,?\n?)/g;
const JSON_ESCAPE = /\\(u[\da-fA-F]{4}|["\\/bfnrt])/g;

function clipNote(text) {
  const clipped = `Clipped to the first ${count(MOST_CHARACTERS)} of ${count(text.length)} characters.`;
  return text.length > MOST_CHARACTERS && note(clipped);
}

export function textBlock(text) {
  return [html("pre", { tabindex: 0 }, text.slice(0, MOST_CHARACTERS)), clipNote(text)];
}

/** The parts of a JSON text, in which each string of several lines is a block without quotes or escapes. */
export function withLineBreaks(json) {
  const parts = [];
  let end = 0;
  for (const { 0: whole, 1: escaped, 2: after, index } of json.matchAll(JSON_STRING)) {
    const text = escaped.replace(JSON_ESCAPE, (sequence) => JSON.parse(`"${sequence}"`));
    if (!text.includes("\n") || after.endsWith(":")) continue;
    parts.push(json.slice(end, index), html("span", { class: "lines" }, text));
    end = index + whole.length;
  }
  return [...parts, json.slice(end)];
}

/** Shows a JSON text. If it has a string of several lines, a switch shows the exact text, for copying. */
export function jsonTextBlock(json) {
  const exact = json.slice(0, MOST_CHARACTERS);
  const readable = withLineBreaks(exact);
  const block = html("pre", { tabindex: 0 }, readable);
  const [toggle, isExact] = checkbox("Exact JSON", false, () =>
    fill(block, isExact.checked ? exact : readable),
  );
  return [block, clipNote(json), readable.length > 1 && toggle];
}

export function jsonBlock(value) {
  // Indenting can make a deep value a hundred times longer.
  const compact = JSON.stringify(value);
  return jsonTextBlock(compact.length > MOST_CHARACTERS ? compact : pretty(value));
}
