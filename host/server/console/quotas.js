// A tenant's stored quotas, as a summary and as a form.

import { html } from "./dom.js";
import { actionForm, code, labelled, muted, note, textInput } from "./widgets.js";

const LIMITS = [
  ["concurrency", "Concurrency", "Calls in progress, such as 8."],
  ["calls", "Calls", "Such as 600/m."],
  ["fuel", "Fuel", "Such as 1_000_000_000/h."],
];
/** What a person types for the server's `false`, which lifts a limit. */
const NO_LIMIT = "none";

const toText = (limit) => (limit === false ? NO_LIMIT : String(limit?.rawJSON ?? limit ?? ""));

function toLimit(text) {
  if (text.toLowerCase() === NO_LIMIT) return false;
  return /^[1-9]\d*$/.test(text) ? JSON.rawJSON(text) : text || undefined;
}

export function quotaSummary(quotas) {
  const set = LIMITS.filter(([name]) => toText(quotas?.[name]));
  return set.map(([name]) => `${name} ${toText(quotas[name])}`).join(", ") || muted("the server's");
}

function limitFields(legend, quotas) {
  const inputs = LIMITS.map(([name]) => textInput(toText(quotas?.[name])));
  const fields = LIMITS.map(([, label, help], index) => labelled(label, inputs[index], help));
  const read = () => {
    const limits = LIMITS.map(([name], index) => [name, toLimit(inputs[index].value.trim())]);
    const set = limits.filter(([, limit]) => limit !== undefined);
    return set.length > 0 ? Object.fromEntries(set) : undefined;
  };
  const parts = [html("legend", {}, legend), html("div", { class: "fields" }, fields)];
  return { node: html("fieldset", {}, parts), read };
}

export function quotaForm(quotas, change) {
  const [whole, each] = [limitFields("The whole tenant", quotas), limitFields("Each user", quotas.per_user)];
  const save = async () => {
    await change({ quotas: { ...whole.read(), per_user: each.read() } });
    return note("The quotas are saved.");
  };
  const advice = note(
    "An empty field keeps the limit in the server's settings, and ",
    code(NO_LIMIT),
    " lifts it.",
  );
  return actionForm("Save", [advice, whole.node, each.node], save);
}
