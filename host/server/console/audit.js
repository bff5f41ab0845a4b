// The audit trail of calls and changes, the newest first.

import { auditFilterForm, filtersOf } from "./audit-filters.js";
import { fill, html } from "./dom.js";
import { save } from "./download.js";
import { bytes, count, duration, moment } from "./format.js";
import { userName } from "./visible.js";
import {
  badge,
  button,
  choices,
  code,
  disclosure,
  empty,
  facts,
  failure,
  muted,
  note,
  notice,
  pagedTable,
} from "./widgets.js";

const PAGE = 50;

/** Tells an entry's key from its end user. Its `user` holds the key's id if there is no end user. */
function callerOf({ user, key_id, key_name, change }) {
  const namesKey = typeof key_name === "string" || (change && user?.startsWith("local:"));
  const key = key_id ?? (namesKey ? user : undefined);
  return { key, user: user === key ? undefined : user };
}

/** A recording's id. An admin, who has a way to `read` it, also gets a button that saves its file. */
function recording(id, read) {
  const problem = html("div", { "aria-live": "polite" });
  const download = () =>
    read(id).then(
      (blob) => save(blob, `${id}.recording`),
      (error) => fill(problem, failure(error)),
    );
  return [code(id), read && [" ", button("Download", download), problem]];
}

function subject(entry, link, readRecording) {
  const { change, call_id, parent_call_id } = entry;
  const { key } = callerOf(entry);
  const name = change
    ? [`${change.action} ${change.kind} `, code(change.name), change.user && [" for ", userName(change.user)]]
    : [code([entry.plugin, entry.operation].filter(Boolean).join("/")), entry.nested && muted(" nested")];
  const particulars = () =>
    facts([
      [
        "Call id",
        call_id && html("a", { href: link({ call_id: parent_call_id ?? call_id }) }, code(call_id)),
      ],
      ["Fuel", !change && count(entry.fuel)],
      ["Memory", !change && bytes(entry.peak_memory)],
      ["Key id", key && code(key)],
      ["Approval", entry.approval_id && code(entry.approval_id)],
      ["Recording", entry.recording && recording(entry.recording, readRecording)],
      ["Arguments", entry.argument_digest && code(entry.argument_digest)],
      ["Component", entry.plugin_digest && code(entry.plugin_digest)],
    ]);
  return disclosure(name, particulars);
}

/** The error's sentence, the refused grants that it does not already name, and who decided on the call. */
function cause({ error, refusals, decided_by }) {
  const untold = refusals.filter((text) => !error?.includes(text));
  return [
    error && html("p", { class: "cause" }, error),
    untold.map((text) => notice(text)),
    decided_by && note("Decided by ", userName(decided_by)),
  ];
}

function keyCell(entry) {
  const { key } = callerOf(entry);
  return entry.key_name || (key ? code(key) : muted("none"));
}

function userCell(entry, link) {
  const { user } = callerOf(entry);
  return user && html("a", { href: link({ user }), title: "Show only this user" }, userName(user));
}

function columns(link, readRecording) {
  return [
    ["Ended", (it) => moment(it.time_ms), "time"],
    ["Call or change", (it) => subject(it, link, readRecording), "subject"],
    ["Outcome", (it) => badge(it.outcome)],
    ["Cause", cause, "wide"],
    ["Key", keyCell],
    ["User", (it) => userCell(it, link)],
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
  const readRecording = isAdmin && ((id) => inScope(`recordings/${id}`, { asFile: true }));
  const table = columns(link, readRecording);
  const linkInTrail = (chosen) => link({ trail: isOfServer && "server", ...chosen });
  return [
    isAdmin && choices("Trail", trails),
    auditFilterForm(filters, linkInTrail),
    // The form stays when the server refuses a filter, so that the filter can be fixed.
    await pagedTable("Audit trail", table, load, whenEmpty(filters, isOfServer)).catch(failure),
  ];
}
