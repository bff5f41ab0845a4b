// An editor for a script that calls the scope's tools, and a search for their declarations.

import { Refusal } from "./api.js";
import { ownTool, stopButton, userField } from "./calling.js";
import { fill, html } from "./dom.js";
import { scriptRefusal, scriptSuccess } from "./script-outcome.js";
import { watchApprovals } from "./script-waiting.js";
import { textBlock } from "./text.js";
import {
  card,
  code,
  empty,
  labelled,
  note,
  outcomeRegion,
  prose,
  reporting,
  textArea,
  textInput,
  workForm,
} from "./widgets.js";

// The sample calls no tool, so that it works in every scope and has no effects.
const SAMPLE = `// To call a tool: await tools.PLUGIN.OPERATION({ ... })
const found = await search("", 3);
console.log("Plugins:", Object.keys(tools).join(", "));
return found.map((tool) => tool.name);
`;
const MATCHES = 10;

/** A text area with line numbers, since a failure names its line. */
function scriptEditor() {
  const area = textArea(SAMPLE, { class: "json", wrap: "off" });
  const help = [
    "JavaScript or TypeScript, with ",
    code("await"),
    " and ",
    code("return"),
    " at the top level.",
  ];
  const node = labelled("Script", area, help);
  const numbers = html("div", { class: "line-numbers json muted", "aria-hidden": "true" });
  const renumber = () => {
    const lines = area.value.split("\n");
    fill(numbers, lines.map((_, index) => index + 1).join("\n"));
  };
  area.addEventListener("input", renumber);
  renumber();
  node.firstChild.after(html("div", { class: "editor" }, numbers, area));
  return { node, read: () => area.value };
}

function runner(context) {
  const { inScope, keep, link, mayManage } = context;
  const { editor, output } = keep("script", () => ({
    editor: scriptEditor(),
    output: outcomeRegion("The result appears here, with the logs and the calls. The calls are real ones."),
  }));
  const auditLink = (call_id) => mayManage && link({ view: "audit", call_id });
  const approvalLink = (approval) => link({ view: "approvals", approval });
  const [caller, stop] = [userField(context), stopButton()];

  const run = async (signal) => {
    const [body, user] = [JSON.stringify({ code: editor.read() }), caller.read()];
    const watcher = await watchApprovals(context, user, signal);
    output.append(watcher.node);
    try {
      const options = { query: { full: true }, body, user, stop: signal };
      return scriptSuccess(await inScope("tools/toolcell/run_code", options), auditLink, approvalLink);
    } catch (error) {
      if (error.name === "AbortError") return note("Stopped. Some of the script's calls may have run.");
      if (!(error instanceof Refusal)) throw error;
      return scriptRefusal(error, auditLink, approvalLink);
    } finally {
      watcher.end();
    }
  };
  const { form, onkeydown } = workForm({
    label: "Run",
    fields: [editor.node, caller.node],
    beside: stop.node,
    output,
    work: () => stop.during(run),
  });
  return html("div", { class: "pair", onkeydown }, card(form), output);
}

function match({ name, description, declaration }) {
  return html(
    "article",
    { class: "field", "aria-label": name },
    html("h3", {}, name),
    description && html("p", { class: "help" }, prose(description)),
    textBlock(declaration),
  );
}

function toolSearch({ inScope, keep }) {
  const { query, found } = keep("search", () => ({
    query: textInput("", { type: "search", placeholder: "A few words, or none to list some" }),
    found: html("div", { class: "stack", "aria-live": "polite" }),
  }));
  const submit = html("button", {}, "Search");
  const search = reporting(submit, found, async () => {
    const body = JSON.stringify({ query: query.value, limit: MATCHES });
    const { tools } = await inScope("tools/toolcell/search_tools", { body });
    return tools.length > 0 ? tools.map(match) : note("No tool was found.");
  });
  const onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  const controls = html("div", { class: "filters short" }, labelled("Find declarations", query), submit);
  return html("search", { class: "card" }, html("form", { onsubmit }, controls), found);
}

function notOffered() {
  return empty(
    "Scripts are not offered",
    ["Start the server with ", code("--offer tools,code"), ", or use a key whose offer has ", code("code")],
    ". A key's own offer replaces the server's.",
  );
}

export async function scriptsPage(context) {
  const tools = await context.inScope("tools");
  return [
    ownTool(tools, "run_code") ? runner(context) : notOffered(),
    ownTool(tools, "search_tools") && toolSearch(context),
  ];
}
