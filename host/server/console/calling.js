// What the pages that make real calls share.

import { html } from "./dom.js";
import { button, labelled, textInput } from "./widgets.js";

/** The server's own tool of this name, if it is among the offered `tools`. */
export const ownTool = (tools, name) => tools.find((it) => it.plugin === "toolcell" && it.operation === name);

/** The field for a call's end user. It has no `node` if the key or token has a user of its own. */
export function userField({ keep, identity }) {
  const input = keep("user", () => textInput("", { placeholder: "nobody" }));
  const node = !identity.user && html("div", { class: "caller" }, labelled("Call as user", input));
  return { node, read: () => input.value };
}

/** A Stop button for a `workForm`. `during` shows it while `work` runs, and gives `work` the signal that it aborts. */
export function stopButton() {
  let running;
  const node = button("Stop", () => running.abort());
  node.hidden = true;
  const during = async (work) => {
    running = new AbortController();
    node.hidden = false;
    try {
      return await work(running.signal);
    } finally {
      if (document.activeElement === node) node.form.querySelector(".primary").focus();
      node.hidden = true;
    }
  };
  return { node, during };
}
