// A text area that keeps the carriage returns of pasted text, which a plain one turns into line feeds.

import { textArea } from "./widgets.js";

export const CARRIAGE_RETURN_SIGN = "␍";

/** Returns the element as `node`, and a `read` that returns its text with the carriage returns put back. */
export function verbatimArea(text, attributes) {
  const node = textArea(text, attributes);
  let hasReturns = false;
  const insert = (event, inserted) => {
    if (!inserted?.includes("\r")) return;
    event.preventDefault();
    hasReturns = true;
    const shown = inserted.replaceAll("\r", CARRIAGE_RETURN_SIGN);
    node.setRangeText(shown, node.selectionStart, node.selectionEnd, "end");
  };
  node.addEventListener("paste", (event) => insert(event, event.clipboardData.getData("text/plain")));
  node.addEventListener("beforeinput", (event) => insert(event, event.data));
  return { node, read: () => (hasReturns ? node.value.replaceAll(CARRIAGE_RETURN_SIGN, "\r") : node.value) };
}
