// A call's arguments, as a form or as JSON. Switching between the two keeps what was entered.

import { readJson } from "./controls.js";
import { fill, html } from "./dom.js";
import { SchemaForm } from "./form.js";
import { isObject, pretty } from "./json.js";
import { checkbox, failure, labelled, textArea } from "./widgets.js";

export function argumentsEditor(schema) {
  let form = new SchemaForm(schema);
  const raw = textArea("", { class: "json tall" });
  const problem = html("div");
  const rawField = [labelled("Arguments as JSON", raw), problem];
  const node = html("div", { class: "stack" }, form.node);

  const toJson = () => {
    const value = form.read();
    if (value === undefined) return false;
    raw.value = pretty(value);
    fill(problem);
    fill(node, rawField);
    return true;
  };
  const toForm = () => {
    try {
      const value = readJson(raw.value) ?? {};
      if (!isObject(value)) throw new Error("The arguments must be an object.");
      form = new SchemaForm(schema, value);
    } catch (error) {
      fill(problem, failure(error));
      return false;
    }
    fill(node, form.node);
    return true;
  };
  const [toggle, isRaw] = checkbox("Raw JSON", false, () => {
    if (!(isRaw.checked ? toJson() : toForm())) isRaw.checked = !isRaw.checked;
  });

  return {
    node,
    toggle,
    /** Returns the arguments as JSON text, or nothing if a field cannot be read. Raw JSON is sent as it was typed. */
    text: () => (isRaw.checked ? raw.value.trim() || "{}" : JSON.stringify(form.read())),
    mark: (faults) => isRaw.checked || form.mark(faults),
  };
}
