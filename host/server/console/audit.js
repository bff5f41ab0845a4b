// The audit trail of calls and changes, the newest first.

import { auditFilterForm, filtersOf } from "./audit-filters.js";
import { html } from "./dom.js";
import { bytes, count, duration, moment } from "./format.js";
import { badge, choices, code, disclosure, empty, facts, failure, muted, pagedTable } from "./widgets.js";

const PAGE = 50;

function subject(entry, link) {
  const { change, call_id, parent_call_id } = entry;
  const name = change
    ? [`${change.action} ${change.kind} `, code(change.name)]
    : [code([entry.plugin, entry.operation].filter(Boolean).join("/")), entry.nested && muted(" nested")];
  const particulars = () =>
    facts([
      [
        "Call id",
        call_id && html("a", { href: link({ call_id: parent_call_id ?? call_id }) }, code(call_id)),
      ],
      ["Fuel", !change && count(entry.fuel)],
      ["Memory", !change && bytes(entry.peak_memory)],
      ["Key id", entry.user && code(entry.user)],
      ["Arguments", entry.argument_digest && code(entry.argument_digest)],
      ["Component", entry.plugin_digest && code(entry.plugin_digest)],
    ]);
  return disclosure(name, particulars);
}

/** The error's sentence, and the refused grants that it does not already name. */
function cause({ error, refusals }) {
  const untold = refusals.filter((text) => !error?.includes(text));
  return [
    error && html("p", { class: "cause" }, error),
    untold.map((text) => html("p", { class: "notice warn" }, text)),
  ];
}

function columns(link) {
  return [
    ["Ended", (it) => moment(it.time_ms), "time"],
    ["Call or change", (it) => subject(it, link), "subject"],
    ["Outcome", (it) => badge(it.outcome)],
    ["Cause", cause, "wide"],
    ["Key", (it) => it.key_name || (it.user ? code(it.user) : muted("none"))],
    ["Time", (it) => !it.change && duration(it.duration_us), "figure"],
  ];
}

function whenEmpty(filters, isOfServer) {
  if (Object.values(filters).some(Boolean)) return empty("No entry matches", "Widen or clear the filters.");
  return isOfServer
    ? empty("No changes yet", "Changes to admin keys, and to plugins for all tenants, are listed here.")
    : empty("No calls yet", "Each call leaves an entry here, without its arguments or its result.");
}

export async function auditPage({ route, inScope, request, isAdmin, link }) {
  const isOfServer = isAdmin && route.trail === "server";
  const filters = filtersOf(route);
  const load = async (before) => {
    // Asking for one extra entry shows whether there is another page.
    const options = { query: { limit: PAGE + 1, before, ...filters } };
    const entries = await (isOfServer ? request("v1/admin/audit", options) : inScope("audit", options));
    return { items: entries.slice(0, PAGE), next: entries.length > PAGE && entries[PAGE - 1].id };
  };
  const trails = [
    ["This scope", link(filters), !isOfServer],
    ["Server-wide changes", link({ trail: "server", ...filters }), isOfServer],
  ];
  const linkInTrail = (chosen) => link({ trail: isOfServer && "server", ...chosen });
  return [
    isAdmin && choices("Trail", trails),
    auditFilterForm(filters, linkInTrail),
    // The form stays when the server refuses a filter, so that the filter can be fixed.
    await pagedTable("Audit trail", columns(link), load, whenEmpty(filters, isOfServer)).catch(failure),
  ];
}
