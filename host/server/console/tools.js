// The scope's tools, and a form to try each.

import { Refusal } from "./api.js";
import { argumentsEditor } from "./arguments.js";
import { fill, html } from "./dom.js";
import { refusal, success } from "./outcome.js";
import { jsonBlock } from "./text.js";
import {
  button,
  chosenHeading,
  code,
  disclosure,
  empty,
  labelled,
  note,
  outcomeRegion,
  prose,
  textInput,
  workForm,
} from "./widgets.js";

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

function trial(tool, { inScope, keep, link, mayManage, identity }) {
  const path = `tools/${encodeURIComponent(tool.plugin)}/${encodeURIComponent(tool.operation)}`;
  const { editor, output } = keep([tool.name, tool.parameters], () => ({
    editor: argumentsEditor(tool.parameters),
    output: outcomeRegion("The result appears here, with its fuel, time and memory. The call is a real one."),
  }));
  const auditLink = (call_id) => mayManage && link({ view: "audit", call_id });
  const approvalLink = (approval) => link({ view: "approvals", approval });
  const user = keep("user", () => textInput("", { placeholder: "nobody" }));
  const userField = !identity.user && html("div", { class: "caller" }, labelled("Call as user", user));
  let running;
  const stop = button("Stop", () => running.abort());
  stop.hidden = true;

  const work = async () => {
    const body = editor.text();
    if (body === undefined) return note("Nothing was sent. Mend the marked fields.");
    running = new AbortController();
    stop.hidden = false;
    try {
      const options = { query: { full: true }, body, user: user.value, stop: running.signal };
      return success(await inScope(path, options), auditLink);
    } catch (error) {
      if (error.name === "AbortError") return note("Stopped. Some of the call's effects may have happened.");
      if (!(error instanceof Refusal)) throw error;
      editor.mark(error.answer.fields ?? []);
      return refusal(error, auditLink, approvalLink);
    } finally {
      if (document.activeElement === stop) form.querySelector(".primary").focus();
      stop.hidden = true;
    }
  };
  const { form, onkeydown } = workForm({
    label: "Call",
    fields: [editor.node, userField],
    beside: [stop, editor.toggle],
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

export async function toolsPage(context) {
  const tools = await context.inScope("tools");
  if (tools.length === 0) {
    return empty("No tools here yet", code("toolcell add jq"), " puts one into the plugin folder.");
  }
  const wanted = context.route.tool;
  const tool = tools.find(({ name }) => name === wanted);
  const advice = "Its form is made from its schema.";
  const prompt = wanted ? empty("There is no such tool here", code(wanted)) : empty("Choose a tool", advice);
  return html("div", { class: "tools" }, toolList(tools, context), tool ? trial(tool, context) : prompt);
}
