// The audit trail's filters. They have the same names in the page's address as in the server's query.

import { html } from "./dom.js";
import { labelled, row, textInput } from "./widgets.js";

const FILTERS = ["outcome", "tool", "user", "call_id", "since", "until"];
const ERROR_KINDS = [
  "denied",
  "approval_required",
  "invalid_arguments",
  "unknown_tool",
  "tool",
  "timeout",
  "fuel",
  "memory",
  "output",
  "trap",
  "busy",
  "unavailable",
  "cancelled",
  "internal",
];

export const filtersOf = (route) => Object.fromEntries(FILTERS.map((name) => [name, route[name]]));

function outcomeSelect(chosen = "") {
  const labels = new Map([
    ["", "any"],
    ["error", "any error"],
  ]);
  const option = (value) => html("option", { value, selected: value === chosen }, labels.get(value) ?? value);
  return html("select", {}, [...new Set([...labels.keys(), "ok", ...ERROR_KINDS, chosen])].map(option));
}

/** An input for a time, shown in the browser's zone. `time` is RFC 3339 or milliseconds since 1970. */
function timeInput(time = "") {
  const date = new Date(/^\d+$/.test(time) ? Number(time) : time);
  const wallClock = new Date(date - date.getTimezoneOffset() * 60_000);
  const node = html("input", { type: "datetime-local", step: 1, value: wallClock.toJSON()?.slice(0, 19) });
  const shown = node.value;
  const read = () => {
    if (!node.value) return undefined;
    // An unedited time is kept, since the shown one lacks milliseconds and is ambiguous when clocks go back.
    return node.value === shown ? time : new Date(node.value).toJSON();
  };
  return { node, read };
}

/** The form of filters. `link` returns the page's address for a set of filters. */
export function auditFilterForm(filters, link) {
  const outcome = outcomeSelect(filters.outcome);
  const tool = textInput(filters.tool, { placeholder: "plugin or tool" });
  const [user, callId] = [textInput(filters.user), textInput(filters.call_id)];
  const [since, until] = [filters.since, filters.until].map((time) => timeInput(time));
  const onsubmit = (event) => {
    event.preventDefault();
    const texts = { outcome: outcome.value, tool: tool.value.trim(), call_id: callId.value.trim() };
    location.assign(link({ ...texts, user: user.value, since: since.read(), until: until.read() }));
  };
  const isFiltered = Object.values(filters).some(Boolean);
  return html(
    "form",
    { class: "filters", "aria-label": "Filters", onsubmit },
    labelled("Outcome", outcome),
    labelled("Tool", tool),
    labelled("User", user),
    labelled("Call id", callId),
    labelled("Since", since.node),
    labelled("Until", until.node),
    row(
      html("button", { "data-chosen": isFiltered }, "Filter"),
      isFiltered && html("a", { href: link({}) }, "Clear"),
    ),
  );
}
