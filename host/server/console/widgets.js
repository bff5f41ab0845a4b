// The parts that several pages share.

import { fill, html, uniqueId } from "./dom.js";
import { bytes, count, duration } from "./format.js";
import { ID_PATTERN } from "./route.js";

const TONES = new Map([
  ...["ok", "success", "delivered", "granted", "released", "approved", "active"].map((word) => [
    word,
    "good",
  ]),
  ...["warning", "unknown", "not granted", "busy", "cancelled"].map((word) => [word, "warn"]),
  ...["approval_required", "suspended"].map((word) => [word, "warn"]),
  ...["compiling", "pending", "sent", "inactive", "running", "revoked", "expired"].map((word) => [
    word,
    "plain",
  ]),
]);

/** A badge for a status word. A word that `TONES` lacks is shown as a failure. */
export const badge = (word, tone = TONES.get(word) ?? "bad") =>
  html("span", { class: `badge ${tone}` }, word);
export const code = (text) => html("code", {}, text);
export const muted = (...text) => html("span", { class: "muted" }, text);
export const note = (...text) => html("p", { class: "muted" }, text);
export const card = (...content) => html("section", { class: "card" }, content);
export const row = (...content) => html("div", { class: "row" }, content);
export const button = (label, onclick) => html("button", { type: "button", onclick }, label);
export const notice = (...text) => html("p", { class: "notice warn" }, text);
export const failure = (error) => html("p", { class: "notice bad", role: "alert" }, error.message);

/** A heading that takes the focus when a choice within the view has led to it. */
export const chosenHeading = (text) => html("h2", { tabindex: -1, "data-chosen": true }, text);

export function empty(title, ...advice) {
  return html("div", { class: "empty" }, html("h2", {}, title), note(advice));
}

/** Renders a doc comment: lines are joined, apart from paragraphs and lists, and backticks mark code. */
export function prose(text) {
  const joined = text.replace(/(?<!\n)\n(?![\s*-]|\d+\.)/g, " ");
  return joined.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? code(part) : part));
}

/** A collapsible section whose content is made when it is first opened. */
export function disclosure(label, makeContent) {
  const details = html("details", {}, html("summary", {}, label));
  details.addEventListener("toggle", () => details.append(html("div", {}, makeContent())), { once: true });
  return details;
}

/** Lists pairs of a name and a value. A pair without a value is left out. */
export function facts(pairs, style = "facts") {
  const pair = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: style }, pairs.filter(([, value]) => value).map(pair));
}

export const figures = (pairs) => facts(pairs, "figures");

export function usageFigures(usage) {
  return figures([
    ["Fuel", count(usage.fuel)],
    ["Time", duration(usage.duration_us)],
    ["Memory", bytes(usage.peak_memory)],
  ]);
}

/** A column is its title, a function from an item to its cell, and perhaps a class. */
const tableRow = (columns, item) =>
  html(
    "tr",
    {},
    columns.map(([, cell, style]) => html("td", { class: style }, cell(item))),
  );

export function table(label, columns, items) {
  const titles = columns.map(([title, , style]) => html("th", { scope: "col", class: style }, title));
  const rows = items.map((item) => tableRow(columns, item));
  const parts = [html("thead", {}, html("tr", {}, titles)), html("tbody", {}, rows)];
  return html("div", { class: "table" }, html("table", { "aria-label": label }, parts));
}

/**
 * Puts the first page of items into `list`, and returns a button that adds the next. `load` takes a cursor, or nothing
 * at first, and returns `{items, next}`.
 */
export async function paged(list, render, load, moreLabel) {
  let cursor;
  const addPage = async () => {
    const { items, next } = await load(cursor);
    const added = items.map(render);
    list.append(...added);
    cursor = next;
    more.hidden = !next;
    return added;
  };
  const more = action(moreLabel, async () => {
    const [first = list.lastChild] = await addPage();
    first.tabIndex = -1;
    first.focus();
  });
  await addPage();
  return more;
}

/** A table that loads in pages, as `paged` does. */
export async function pagedTable(label, columns, load, whenEmpty, moreLabel = "Show older") {
  const shown = table(label, columns, []);
  const body = shown.querySelector("tbody");
  const more = await paged(body, (item) => tableRow(columns, item), load, moreLabel);
  return body.firstChild ? [shown, more] : whenEmpty;
}

/** Returns a handler that runs `work`, one run at a time, and puts its result or failure into `output`. */
export function reporting(trigger, output, work) {
  return async () => {
    // A button that is really disabled would lose the focus.
    if (trigger.ariaDisabled) return;
    trigger.ariaDisabled = "true";
    fill(output, html("p", { class: "waiting" }, "Working…"));
    fill(output, await work().catch(failure));
    trigger.ariaDisabled = null;
  };
}

export function action(label, work) {
  const [trigger, output] = [button(label), html("div", { "aria-live": "polite" })];
  trigger.addEventListener("click", reporting(trigger, output, work));
  return html("div", { class: "action" }, trigger, output);
}

/** A form whose button runs `work`, and shows its result or failure beside it. */
export function actionForm(label, fields, work) {
  const [submit, output] = [
    html("button", { class: "primary" }, label),
    html("div", { "aria-live": "polite" }),
  ];
  const run = reporting(submit, output, work);
  const onsubmit = (event) => {
    event.preventDefault();
    run();
  };
  return html("form", { onsubmit }, fields, html("div", { class: "action" }, submit, output));
}

export const outcomeRegion = (placeholder) =>
  html("section", { class: "card", "aria-label": "Outcome", "aria-live": "polite" }, note(placeholder));

/** Returns a form that Ctrl+Enter submits. The result of `work` goes into `output`, an `outcomeRegion`. */
export function workForm({ label, fields, beside, output, work }) {
  const submit = html("button", { class: "primary" }, label);
  const run = reporting(submit, output, work);
  const onsubmit = async (event) => {
    event.preventDefault();
    await run();
    // An invalid field has the focus, and must not be scrolled out of view.
    if (!form.querySelector("[aria-invalid]")) output.firstChild.scrollIntoView({ block: "nearest" });
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
  };
  const shortcut = muted(html("kbd", {}, "Ctrl"), " + ", html("kbd", {}, "Enter"));
  const form = html("form", { novalidate: true, onsubmit }, fields, row(submit, shortcut, beside));
  return { form, onkeydown };
}

export function labelled(label, control, help) {
  control.id = uniqueId();
  const hint = help && html("p", { class: "help", id: uniqueId() }, help);
  if (hint) control.setAttribute("aria-describedby", hint.id);
  return html("div", { class: "field" }, html("label", { for: control.id }, label), control, hint);
}

export const textInput = (value, attributes) =>
  html("input", { value, autocapitalize: "off", spellcheck: "false", ...attributes });

/** An input for the id of a tenant or an environment. */
export function idInput(value, attributes) {
  const title = "Letters, digits and _ - . : @, starting with a letter or digit";
  return textInput(value, { pattern: ID_PATTERN, title, ...attributes });
}

export const textArea = (text, attributes) =>
  html("textarea", { rows: 1, spellcheck: "false", autocapitalize: "off", ...attributes }, text);

export function checkbox(label, checked, onchange) {
  const box = html("input", { type: "checkbox", checked, onchange });
  return [html("label", { class: "check" }, box, label), box];
}

/** A row of links, of which one is current. Each link is `[label, address, isCurrent]`. */
export function choices(label, links) {
  const link = ([text, href, isCurrent]) =>
    html("a", { href, "aria-current": isCurrent && "true", "data-chosen": isCurrent }, text);
  return html("nav", { class: "choices", "aria-label": label }, links.map(link));
}
