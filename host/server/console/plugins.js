// The scope's plugins: their health, and what each asks for beside what it is granted.

import { fill, html } from "./dom.js";
import { bytes, counted, duration, short } from "./format.js";
import { roughly } from "./json.js";
import { action, badge, code, disclosure, empty, facts, muted, note, row, table } from "./widgets.js";

const WORST_FIRST = ["error", "warning", "compiling", "ok"];
const LISTS = {
  hosts: "Host",
  dirs: "Folder",
  databases: "Database",
  env: "Variable",
  calls: "Call",
  secrets: "Secret",
};

/** A grant such as `*.example.com` may cover a request that is spelled otherwise, so `missing` decides. */
function capabilities({ requested, granted }) {
  const judged = (isRequested, isMissing) => ({ isRequested, isGranted: Boolean(granted) && !isMissing });
  const listed = Object.entries(LISTS).flatMap(([list, kind]) => {
    const [asked, given, missing] = [requested, granted, granted?.missing].map((it) => it?.[list] ?? []);
    return [...new Set([...asked, ...given])].map((name) => ({
      kind,
      name,
      isWritable: granted?.[`writable_${list}`]?.includes(name),
      ...judged(asked.includes(name), missing.includes(name)),
    }));
  });
  const storage = { kind: "Key-value data", ...judged(requested?.keyvalue, !granted?.keyvalue) };
  return requested?.keyvalue || granted?.keyvalue ? [...listed, storage] : listed;
}

function capabilityTable(plugin) {
  const rows = capabilities(plugin);
  if (plugin.kind === "upstream") return note("An upstream server gets what its entry in mcp.json says.");
  if (rows.length === 0) return plugin.granted && note("It asks for nothing, and is granted nothing.");
  const columns = [
    ["Capability", (it) => [it.kind, " ", it.name && code(it.name), it.isWritable && muted(" writable")]],
    ["Requested", (it) => (it.isRequested ? "yes" : muted("no"))],
    ["Granted", (it) => badge(it.isGranted ? "granted" : "not granted")],
  ];
  return table(`Capabilities of ${plugin.name}`, columns, rows);
}

function problem({ level = "error", message }) {
  return html("p", { class: `notice ${level === "error" ? "bad" : "warn"}` }, message);
}

function particulars({ origin, digest, isolation, limits, providers }) {
  return facts([
    ["Origin", origin && code(origin)],
    ["Digest", digest && code(digest)],
    ["Providers", providers.join(", ")],
    ["Isolation", isolation],
    ["Fuel", limits && short(limits.fuel)],
    ["Time", limits && duration(roughly(limits.timeout_ms) * 1000)],
    ["Memory", limits && bytes(limits.memory)],
    ["Output", limits && bytes(limits.output)],
  ]);
}

function pluginCard(plugin, link) {
  const failures = link({ view: "audit", outcome: "error", tool: plugin.name });
  const toolLink = (tool) => html("a", { class: "chip", href: link({ view: "tools", tool }) }, tool);
  return html(
    "article",
    { class: "card", "aria-label": plugin.name },
    row(html("h2", {}, plugin.name), badge(plugin.health), muted(plugin.kind ?? "not loaded")),
    plugin.problems.map(problem),
    plugin.tools.length > 0 &&
      plugin.problems.length > 0 &&
      html("a", { href: failures }, "Its failed calls"),
    plugin.tools.length > 0 && html("div", { class: "chips" }, plugin.tools.map(toolLink)),
    capabilityTable(plugin),
    (plugin.origin || plugin.limits) && disclosure("Origin and limits", () => particulars(plugin)),
  );
}

function overview({ plugins, problems }, link) {
  const rank = (plugin) => WORST_FIRST.indexOf(plugin.health);
  const cards = plugins.toSorted((a, b) => rank(a) - rank(b)).map((plugin) => pluginCard(plugin, link));
  const troubled = plugins.filter(({ health }) => health === "error" || health === "warning").length;
  return [
    problems.map(problem),
    plugins.length === 0
      ? empty("No plugins here yet", code("toolcell add jq"), " puts one into the plugin folder.")
      : [
          note(counted(plugins.length, "plugin"), troubled > 0 && `, ${troubled} with problems`, "."),
          html("div", { class: "cards" }, cards),
        ],
  ];
}

/** Shows a reload's errors. A reload covers every scope, so they may name files that this page does not list. */
function reloadOutcome({ ok, tool_errors, provider_errors, mcp_error }) {
  const errors = [...Object.values(tool_errors), ...Object.values(provider_errors), mcp_error].filter(
    Boolean,
  );
  return html(
    "div",
    { class: "stack" },
    note(ok ? "Reloaded." : "Reloaded, with these errors in this scope or others:"),
    errors.map((message) => problem({ message })),
  );
}

export async function pluginsPage({ inScope, request, isAdmin, link }) {
  const shown = html("div", { class: "stack" }, overview(await inScope("plugins"), link));
  const reload = async () => {
    const report = await request("v1/admin/reload", { body: "" });
    fill(shown, overview(await inScope("plugins"), link));
    return reloadOutcome(report);
  };
  return [isAdmin && action("Reload the folder", reload), shown];
}
