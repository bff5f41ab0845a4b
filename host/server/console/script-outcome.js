// Shows a script's result or failure, with its logs and its calls.

import { html } from "./dom.js";
import { refusal, success } from "./outcome.js";
import { textBlock } from "./text.js";
import { badge, code, muted, table } from "./widgets.js";

/** A script that was refused before it began has neither logs nor calls. */
function report({ logs = [], calls = [] }, approvalLink) {
  const details = (call) => [
    call.arguments && html("p", {}, code(call.arguments)),
    call.error && html("p", { class: "error" }, call.error),
    call.may_have_run && html("p", {}, muted("It may have run.")),
    call.approval_id && html("p", {}, html("a", { href: approvalLink(call.approval_id) }, "Its approval")),
  ];
  const columns = [
    ["Tool", (it) => code(it.tool), "subject"],
    ["Outcome", (it) => badge(it.outcome)],
    ["Details", details],
  ];
  return [
    logs.length > 0 && [html("h3", {}, "Logs"), textBlock(logs.join("\n"))],
    calls.length > 0 && [html("h3", {}, "Calls"), table("Calls", columns, calls)],
  ];
}

export function scriptSuccess(answer, auditLink, approvalLink) {
  const more = report(answer.result, approvalLink);
  return success({ ...answer, result: answer.result.result }, auditLink, { more });
}

export function scriptRefusal(error, auditLink, approvalLink) {
  const more = report(error.answer, approvalLink);
  return refusal(error, auditLink, approvalLink, {
    more,
    retry: "run the script again, without the writes that have run",
  });
}
