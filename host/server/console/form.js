// The fields for a schema.

import { controlFor } from "./controls.js";
import { fill, html, uniqueId } from "./dom.js";
import { isObject, member, orderedObject } from "./json.js";
import { pointerTo, shapeOf } from "./schema.js";
import { checkbox, note, prose } from "./widgets.js";

// Past either limit, an object becomes one JSON field. That ends a recursive schema.
const MOST_DEPTH = 4;
const MOST_FIELDS = 200;

export class SchemaForm {
  #root;
  /** Maps each JSON Pointer to the control to focus and the element for its error. */
  #places = new Map();
  #faults = [];
  #field;

  /** The form starts with `value` or, without one, with the schema's defaults. */
  constructor(schema, value) {
    this.#root = schema;
    const slot = { name: "arguments", pointer: "", depth: 0, isRequired: true, usesDefaults: !value };
    this.#field = this.#make({ type: "object", ...schema }, value ?? {}, slot);
    this.node = this.#field.node;
  }

  /** Returns the value, or nothing after marking a field that cannot be read. */
  read() {
    this.#faults = [];
    const value = this.#field.read() ?? {};
    this.mark(this.#faults);
    return this.#faults.length === 0 ? value : undefined;
  }

  /** Shows each error at its field, or at the nearest enclosing one, and focuses the first. */
  mark(faults) {
    for (const { control, error } of this.#places.values()) {
      control.ariaInvalid = null;
      fill(error);
    }
    let first;
    for (const { pointer, message } of faults) {
      let at = pointer;
      while (at && !this.#places.has(at)) at = at.slice(0, Math.max(at.lastIndexOf("/"), 0));
      const place = this.#places.get(at);
      if (!place) continue;
      place.control.ariaInvalid = "true";
      place.error.append(html("span", {}, at !== pointer && `${pointer}: `, message));
      first ??= place.control;
    }
    first?.focus();
  }

  #make(schema, given, slot) {
    const shape = shapeOf(schema, this.#root);
    const value = given === undefined && slot.usesDefaults ? (shape.default ?? undefined) : given;
    const hasRoom = slot.depth < MOST_DEPTH && this.#places.size < MOST_FIELDS;
    const isGroup = shape.kind === "object" && hasRoom && (value === undefined || isObject(value));
    if (!isGroup) return this.#single(shape, value, slot);
    return slot.depth === 0 ? this.#members(shape, value, slot) : this.#group(shape, value, slot);
  }

  /** Builds a field's description, and the element for its error. */
  #annotate(control, shape, pointer) {
    const help = shape.description && html("p", { class: "help", id: uniqueId() }, prose(shape.description));
    const error = html("p", { class: "error", id: uniqueId() });
    control.setAttribute("aria-describedby", help ? `${error.id} ${help.id}` : error.id);
    this.#places.set(pointer, { control, error });
    return [error, help];
  }

  #single(shape, value, { name, pointer, isRequired }) {
    // In other cases, leaving a field out nearly always means the same as null.
    const nullMatters = isRequired || value === null || (shape.default ?? null) !== null;
    const offersNull = shape.isNullable && nullMatters && ["string", "number"].includes(shape.kind);
    const isNull = offersNull && value === null;
    const { node, read, isJson, emptySwitch } = controlFor(shape, isNull ? undefined : value, {
      name,
      isRequired,
    });
    Object.assign(node, { id: uniqueId(), disabled: isNull, ariaRequired: String(isRequired) });
    const [nullSwitch, nullBox] = checkbox("null", isNull, () => {
      node.disabled = nullBox.checked;
    });
    nullBox.ariaLabel = `${name} is null`;
    const type = isJson ? [shape.typeName, "JSON"].filter(Boolean).join(" as ") : shape.typeName;
    const switches = html("span", { class: "switches" }, emptySwitch, offersNull && nullSwitch);
    const head = [html("label", { for: node.id }, name), marks(type, isRequired), switches];
    const parts = [html("div", { class: "row" }, head), node, this.#annotate(node, shape, pointer)];
    return {
      node: html("div", { class: "field" }, parts),
      read: () => {
        try {
          return nullBox.checked ? null : read();
        } catch ({ message }) {
          this.#faults.push({ pointer, message });
        }
      },
    };
  }

  #members(shape, value, { pointer, depth, usesDefaults }) {
    const names = new Set([...Object.keys(shape.properties), ...shape.required, ...Object.keys(value ?? {})]);
    const fields = [...names].map((name) => {
      const isRequired = shape.required.includes(name);
      const slot = { name, pointer: pointerTo(pointer, name), depth: depth + 1, isRequired, usesDefaults };
      return [name, this.#make(member(shape.properties, name), member(value, name), slot)];
    });
    const nodes = fields.length > 0 ? fields.map(([, field]) => field.node) : note("It takes no arguments.");
    const entries = () => fields.map(([name, field]) => [name, field.read()]);
    return {
      node: html("div", { class: "stack" }, nodes),
      read: () => orderedObject(entries().filter(([, it]) => it !== undefined)),
    };
  }

  /** An object that may be absent has a switch, and no fields until that is first on. */
  #group(shape, value, slot) {
    const mayBeAbsent = !slot.isRequired || shape.isNullable;
    const inside = html("div");
    let members;
    const update = () => {
      inside.hidden = !box.checked;
      if (!box.checked || members) return;
      members = this.#members(shape, value, slot);
      fill(inside, members.node);
    };
    const [toggle, box] = checkbox(slot.name, !mayBeAbsent || value !== undefined, update);
    const title = [mayBeAbsent ? toggle : slot.name, marks("object", slot.isRequired)];
    const node = html("fieldset", { tabindex: -1 }, html("legend", {}, title));
    node.append(html("div", {}, this.#annotate(node, shape, slot.pointer)), inside);
    update();
    const absent = slot.isRequired ? null : undefined;
    return { node, read: () => (box.checked ? members.read() : absent) };
  }
}

function marks(type, isRequired) {
  return [
    html("span", { class: "type" }, type),
    isRequired && html("span", { class: "required" }, "required"),
  ];
}
