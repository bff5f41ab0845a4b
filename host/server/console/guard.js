// The playground: a model's output goes through the stream guard. No tool is called.

import { readJson } from "./controls.js";
import { html } from "./dom.js";
import { guardOutcome } from "./events.js";
import { isObject } from "./json.js";
import { SAMPLE_TOOLS, SAMPLES } from "./samples.js";
import { CARRIAGE_RETURN_SIGN, verbatimArea } from "./verbatim.js";
import {
  button,
  card,
  checkbox,
  code,
  labelled,
  note,
  outcomeRegion,
  row,
  textArea,
  workForm,
} from "./widgets.js";

const TOOLS_HELP =
  "A list in OpenAI's, Anthropic's or MCP's shape, or a whole request with one. If it is empty, the scope's own.";

const option = (name) => html("option", {}, name);

/** Parses a field's JSON. An error names the field. */
function jsonOf(name, control, fits, wanted) {
  try {
    const value = readJson(control.value);
    if (value !== undefined && !fits(value)) throw new Error(`It must be ${wanted}.`);
    return value;
  } catch (error) {
    control.focus();
    throw new Error(`${name}: ${error.message}`);
  }
}

function formatSelect(formats) {
  const select = html("select", {}, formats.map(option));
  if (formats.includes("hermes")) select.value = "hermes";
  return select;
}

export async function guardPage({ inScope, keep }) {
  const { formats, detectors } = await inScope("guard");
  const format = keep(["format", formats], () => formatSelect(formats));
  const sample = () => SAMPLES.get(format.value) ?? "";
  const { mode, chunk, modelOutput, tools, options, output } = keep("fields", () => ({
    mode: html("select", {}, ["hold", "stream"].map(option)),
    chunk: html("input", { value: 16, inputmode: "numeric", placeholder: "all at once" }),
    modelOutput: verbatimArea(sample(), { class: "json tall" }),
    tools: textArea(SAMPLE_TOOLS, { class: "json" }),
    options: textArea("", { class: "json", placeholder: '{"max_calls": 2}' }),
    output: outcomeRegion("The content, reasoning and checked calls appear here. No tool is called."),
  }));
  const switches = detectors.map((name) => keep(["detector", name], () => checkbox(name, false)));
  const text = modelOutput.node;

  // The select outlives this visit, so its handler is replaced and not added to.
  format.onchange = () => {
    const isOwnText = text.value && ![...SAMPLES.values()].includes(text.value);
    if (!isOwnText) text.value = sample();
  };
  const restore = () => {
    [text.value, tools.value] = [sample(), SAMPLE_TOOLS];
  };
  const work = async () => {
    const isSize = (value) => Number.isInteger(value) && value > 0;
    const isDocument = (value) => Array.isArray(value) || isObject(value);
    const body = JSON.stringify({
      format: format.value,
      text: modelOutput.read(),
      chunk: jsonOf("Bytes per chunk", chunk, isSize, "a whole number above 0"),
      tools: jsonOf("Tools", tools, isDocument, 'a list, or an object with a list under "tools"'),
      detectors: detectors.filter((_, index) => switches[index][1].checked),
      options: { mode: mode.value, ...jsonOf("Options", options, isObject, "an object") },
    });
    try {
      return guardOutcome(await inScope("guard", { body }));
    } catch (error) {
      if (error.name === "AbortError") return note("Stopped, since the page was left.");
      throw error;
    }
  };

  const settings = [labelled("Format", format), labelled("Mode", mode), labelled("Bytes per chunk", chunk)];
  const chain = row(switches.map(([label]) => label));
  const { form, onkeydown } = workForm({
    label: "Run the guard",
    fields: [
      html("div", { class: "columns" }, settings),
      labelled(
        "Model output",
        text,
        `A pasted carriage return is kept, and shows as ${CARRIAGE_RETURN_SIGN}.`,
      ),
      labelled("Tools", tools, TOOLS_HELP),
      labelled("Options", options, ["Those of ", code("toolcell guard --set"), ", as one object."]),
      detectors.length > 0 && html("fieldset", {}, html("legend", {}, "Further detectors"), chain),
    ],
    beside: button("Use the sample", restore),
    output,
    work,
  });
  return html("div", { class: "pair", onkeydown }, card(form), output);
}
