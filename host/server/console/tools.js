// The scope's tools, and a form to try each.

import { Refusal } from "./api.js";
import { argumentsEditor } from "./arguments.js";
import { ownTool, stopButton, userField } from "./calling.js";
import { fill, html } from "./dom.js";
import { refusal, success } from "./outcome.js";
import { scriptRefusal, scriptSuccess } from "./script-outcome.js";
import { jsonBlock } from "./text.js";
import { chosenHeading, code, disclosure, empty, note, outcomeRegion, prose, workForm } from "./widgets.js";

function toolList(tools, { route, link }) {
  const search = html("input", {
    type: "search",
    value: route.find,
    placeholder: "Find a tool",
    "aria-label": "Find a tool",
  });
  const list = html("nav", { "aria-label": "Tools" });
  const update = () => {
    const [find, words] = [search.value, search.value.trim().toLowerCase()];
    const found = tools.filter((it) => `${it.name} ${it.description}`.toLowerCase().includes(words));
    const entry = ({ name }) =>
      html("a", { href: link({ tool: name, find }), "aria-current": name === route.tool && "true" }, name);
    fill(list, found.length > 0 ? found.map(entry) : note("No tool has these words."));
  };
  search.addEventListener("input", update);
  search.addEventListener("keydown", ({ key }) => key === "Enter" && list.querySelector("a")?.click());
  update();
  // The list has no height until the page is in the document.
  requestAnimationFrame(() => {
    const current = list.querySelector("[aria-current]");
    const isBelow = current && current.offsetTop + current.offsetHeight > list.clientHeight;
    if (isBelow) list.scrollTop = current.offsetTop - list.clientHeight / 2;
  });
  return html("div", { class: "tool-list" }, search, list);
}

function trial(tool, context) {
  const { inScope, keep, link, mayManage } = context;
  const path = `tools/${encodeURIComponent(tool.plugin)}/${encodeURIComponent(tool.operation)}`;
  const { editor, output } = keep([tool.name, tool.parameters], () => ({
    editor: argumentsEditor(tool.parameters),
    output: outcomeRegion("The result appears here, with its fuel, time and memory. The call is a real one."),
  }));
  const auditLink = (call_id) => mayManage && link({ view: "audit", call_id });
  const approvalLink = (approval) => link({ view: "approvals", approval });
  const [caller, stop] = [userField(context), stopButton()];
  const runsScripts = Boolean(ownTool([tool], "run_code"));

  const work = async () => {
    const body = editor.text();
    if (body === undefined) return note("Nothing was sent. Mend the marked fields.");
    try {
      const options = { query: { full: true }, body, user: caller.read() };
      const answer = await stop.during((signal) => inScope(path, { ...options, stop: signal }));
      return runsScripts ? scriptSuccess(answer, auditLink, approvalLink) : success(answer, auditLink);
    } catch (error) {
      if (error.name === "AbortError") return note("Stopped. Some of the call's effects may have happened.");
      if (!(error instanceof Refusal)) throw error;
      editor.mark(error.answer.fields ?? []);
      return (runsScripts ? scriptRefusal : refusal)(error, auditLink, approvalLink);
    }
  };
  const { form, onkeydown } = workForm({
    label: "Call",
    fields: [editor.node, caller.node],
    beside: [stop.node, editor.toggle],
    output,
    work,
  });
  const parts = [
    chosenHeading(tool.name),
    tool.description && html("p", { class: "description" }, prose(tool.description)),
    form,
    disclosure("Schema", () => jsonBlock(tool.parameters)),
  ];
  return html("div", { class: "pair", onkeydown }, html("section", { class: "card" }, parts), output);
}

/** Says how to reach the scope's tools, if only the tools for searching and for scripts are listed. */
function offerNote(tools, link) {
  const [search, call, run] = ["search_tools", "call_tool", "run_code"].map((name) => ownTool(tools, name));
  if (tools.some((tool) => ![search, call, run].includes(tool))) return undefined;
  const toolLink = ({ name }) => html("a", { href: link({ tool: name }) }, code(name));
  const scriptsLink = html("a", { href: link({ view: "scripts" }) }, "a script");
  return note(
    ["No tool is offered by itself. Find tools with ", toolLink(search), ", and call them "],
    [call && ["through ", toolLink(call)], call && run && " or ", run && ["from ", scriptsLink]],
    [". Each has a form here if the offer of the key, or else the server's, has ", code("tools"), "."],
  );
}

export async function toolsPage(context) {
  const tools = await context.inScope("tools");
  if (tools.length === 0) {
    return empty("No tools here yet", code("toolcell add jq"), " puts one into the plugin folder.");
  }
  const wanted = context.route.tool;
  const tool = tools.find(({ name }) => name === wanted);
  const advice = "Its form is made from its schema.";
  const offered = offerNote(tools, context.link);
  const missing = offered ? "This tool is not offered by itself" : "There is no such tool here";
  const prompt = wanted ? empty(missing, code(wanted)) : empty("Choose a tool", advice);
  return [
    offered,
    html("div", { class: "tools" }, toolList(tools, context), tool ? trial(tool, context) : prompt),
  ];
}
