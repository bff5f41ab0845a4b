// The log of messages that configured tools have sent.

import { allItems } from "./api.js";
import { html } from "./dom.js";
import { count, moment } from "./format.js";
import { jsonBlock } from "./text.js";
import { badge, choices, code, disclosure, empty, facts, muted, note, pagedTable } from "./widgets.js";

const STATUSES = ["delivered", "sent", "pending", "failed", "unknown"];
const GIST_LENGTH = 80;

function particulars(message) {
  const filled = (value) => Object.keys(value ?? {}).length > 0 && jsonBlock(value);
  return facts([
    ["From", message.from],
    ["Subject", message.subject],
    ["Body", message.body],
    ["Media", message.media_urls?.map((url) => html("p", {}, code(url)))],
    ["Note", message.note],
    ["Id", code(message.id)],
    ["Provider's id", message.external_id && code(message.external_id)],
    ["Provider's status", message.provider_status],
    ["Delivered", message.delivered_at && moment(message.delivered_at)],
    ["Details", filled(message.details)],
    ["History", filled(message.history)],
  ]);
}

function content(message) {
  const text = message.subject || message.body || "(no text)";
  const gist = text.length > GIST_LENGTH ? `${text.slice(0, GIST_LENGTH)}…` : text;
  const error = message.error && html("p", { class: "error" }, message.error);
  return [disclosure(gist, () => particulars(message)), error];
}

export async function messagesPage({ route, inScope, link }) {
  const status = STATUSES.find((it) => it === route.status);
  const [counts, tools] = await Promise.all([
    inScope("messages/counts"),
    allItems(inScope, "configured-tools"),
  ]);
  const total = STATUSES.reduce((sum, it) => sum + counts[it], 0);
  if (total === 0) {
    const advice = [
      code("toolcell apply"),
      " makes an SMS, voice or e-mail tool. What it sends is logged here.",
    ];
    return empty("No messages yet", advice);
  }
  const names = new Map(tools.map(({ id, name }) => [id, name]));
  const columns = [
    ["Created", (it) => moment(it.created_at), "time"],
    ["Status", (it) => badge(it.status)],
    ["Tool", (it) => names.get(it.tool_id) ?? muted("deleted")],
    ["To", (it) => it.to],
    ["Message", content, "wide"],
  ];
  const filter = (it) => [
    `${it ?? "all"} ${count(it ? counts[it] : total)}`,
    link({ status: it }),
    it === status,
  ];
  const load = (after) => inScope("messages", { query: { status, after } });
  return [
    choices("Status", [undefined, ...STATUSES].map(filter)),
    note(
      "A message that is sent was accepted by its provider. Only an updater learns that it was delivered.",
    ),
    await pagedTable("Messages", columns, load, empty("No message has this status", "Choose another above.")),
  ];
}
