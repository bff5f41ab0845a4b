// Shows a call's result or error, and its usage.

import { html } from "./dom.js";
import { bytes, counted, duration } from "./format.js";
import { roughly } from "./json.js";
import { jsonBlock, textBlock } from "./text.js";
import { badge, code, note, notice, row, usageFigures } from "./widgets.js";

// The image types that are shown. SVG is left out, since it is markup.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MOST_ATTACHMENTS = 50;

function attachment({ media_type, data }) {
  const size = bytes(Math.floor((data.replace(/=?=$/, "").length * 3) / 4));
  const type = PICTURES.find((it) => it === media_type.split(";")[0].trim().toLowerCase());
  return html(
    "figure",
    {},
    type && html("img", { src: `data:${type};base64,${data}`, alt: `An attachment of the type ${type}` }),
    html("figcaption", {}, code(media_type), ` ${size}`),
  );
}

/** The server says nothing of `warm` for a tool that has no instance, such as an upstream server's. */
function instanceNote({ warm }) {
  if (typeof warm !== "boolean") return undefined;
  return note(
    warm
      ? "These figures are a warm instance's. They leave out its start, and its memory includes what earlier calls took."
      : "These figures are a new instance's, and include its start.",
  );
}

/** Shows a call's id. `auditLink` returns the address of its audit entries, if the key may read them. */
function callIdNote(id, auditLink) {
  const href = id && auditLink(id);
  return id && note("Call id ", href ? html("a", { href, title: "Show in Audit" }, code(id)) : code(id));
}

/** `more` is shown after the result. */
export function success({ result, attachments, usage, call_id }, auditLink, { more } = {}) {
  const unshown = attachments.length - MOST_ATTACHMENTS;
  return [
    row(html("h3", {}, "Result"), badge("ok")),
    usageFigures(usage),
    instanceNote(usage),
    jsonBlock(result),
    more,
    attachments.slice(0, MOST_ATTACHMENTS).map(attachment),
    unshown > 0 && note(`And ${counted(unshown, "more attachment")}.`),
    callIdNote(call_id, auditLink),
  ];
}

function approvalAdvice(href, retry) {
  return notice(
    "Someone else with the role manage must decide on ",
    html("a", { href }, "this approval"),
    `. Send them the link. Once they have approved, ${retry} with the same arguments and user.`,
  );
}

function consentAdvice(address, retry) {
  // Another scheme, such as `javascript:`, could run code or start a program.
  const url = URL.parse(address);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") return undefined;
  const link = html("a", { href: url.href, target: "_blank", rel: "noreferrer" }, "Connect the account");
  return notice(link, " by way of ", code(url.host), `, and then ${retry}.`);
}

/** `more` is shown after the error, and `retry` says how to try again. */
export function refusal(
  { message, answer },
  auditLink,
  approvalLink,
  { more, retry = "press Call again" } = {},
) {
  const { kind, usage, may_have_run, retry_after_ms, call_id, approval_id, consent_url } = answer;
  return [
    row(html("h3", {}, "Error"), kind && badge(kind)),
    usage && [usageFigures(usage), instanceNote(usage)],
    textBlock(message),
    approval_id && approvalAdvice(approvalLink(approval_id), retry),
    consent_url && consentAdvice(consent_url, retry),
    may_have_run && note("It was cut short, so some of its effects may have happened."),
    retry_after_ms && note(`Try again in ${duration(roughly(retry_after_ms) * 1000)}.`),
    more,
    callIdNote(call_id, auditLink),
  ];
}
