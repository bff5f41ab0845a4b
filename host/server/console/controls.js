// The controls for single values. Each returns its `node`, and a `read` that returns `undefined` if nothing was
// entered. A control that cannot hold its initial value returns nothing.

import { html } from "./dom.js";
import { isNumber, parse, pretty } from "./json.js";
import { checkbox, textArea } from "./widgets.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

function string({ name, value = "", isRequired, isGiven }) {
  // A text area turns CR into LF, and an empty one that is optional is left out.
  if (typeof value !== "string" || value.includes("\r") || (isGiven && !value && !isRequired)) return;
  const node = textArea(value);
  if (!isRequired) return { node, read: () => node.value || undefined };

  // The switch tells a text that is meant to be empty from one that nobody has filled in yet.
  const [emptySwitch, isEmpty] = checkbox("empty", isGiven && !value);
  isEmpty.ariaLabel = `${name} is empty`;
  emptySwitch.hidden = value !== "";
  node.addEventListener("input", () => {
    isEmpty.checked = node.value === "";
    emptySwitch.hidden = !isEmpty.checked;
  });
  return { node, emptySwitch, read: () => (node.value || isEmpty.checked ? node.value : undefined) };
}

function number({ value, isGiven }) {
  if (isGiven && !isNumber(value)) return;
  // An input of the type `number` would hide a typo, and round when it steps.
  const node = html("input", { value: JSON.stringify(value), autocomplete: "off", class: "number" });
  const read = () => {
    const text = node.value.trim();
    if (text && !NUMBER.test(text)) throw new Error("Write a number, such as 42 or -1.5.");
    return text ? JSON.rawJSON(text) : undefined;
  };
  return { node, read };
}

function choice({ value, shape, isRequired, isGiven }) {
  const hasNull = shape.isNullable && !shape.values.includes(null);
  const values = [...(isRequired && isGiven ? [] : [undefined]), ...shape.values, ...(hasNull ? [null] : [])];
  const chosen = values.findIndex((it) => JSON.stringify(it) === JSON.stringify(value));
  if (chosen < 0) return;
  const label = (it) => (typeof it === "string" && it ? it : (JSON.stringify(it) ?? "(not set)"));
  const options = values.map((it, index) => html("option", { selected: index === chosen }, label(it)));
  const node = html("select", {}, options);
  return { node, read: () => values[node.selectedIndex] };
}

function json({ value }) {
  const node = textArea(pretty(value), { class: "json", placeholder: "JSON" });
  return { node, read: () => readJson(node.value), isJson: true };
}

export function readJson(text) {
  try {
    // A byte order mark comes along when a file is pasted.
    return text.trim() ? parse(text.replace(/^\uFEFF/, "")) : undefined;
  } catch (error) {
    throw new Error(`This is not JSON. ${error.message}`);
  }
}

export function controlFor(shape, value, { name, isRequired }) {
  const wanted = { name, shape, value, isRequired, isGiven: value !== undefined };
  return { string, number, choice }[shape.kind]?.(wanted) ?? json(wanted);
}
