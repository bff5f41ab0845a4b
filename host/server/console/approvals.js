// The calls that wait for a person's decision.

import { fill, html } from "./dom.js";
import { count, moment } from "./format.js";
import { indented, parseExcept } from "./json-text.js";
import { userName, visibleJson } from "./visible.js";
import {
  badge,
  button,
  code,
  disclosure,
  empty,
  facts,
  failure,
  muted,
  note,
  paged,
  reporting,
  row,
} from "./widgets.js";

const PAGE = 20;
/** Longer arguments are folded away, and the buttons with them, so that no call is approved unseen. */
const MOST_UNFOLDED = 4000;
const STATUS_WORDS = { pending: "pending", approved: "approved", denied: "declined" };
const EFFECTS = {
  approved: "The same call by the same user will run, once.",
  denied: "The same call by the same user will fail as denied, once.",
};

/** Says what a decision does. A script waits only for a while, and its approval does not tell whether it still does. */
function effect({ status, in_script, rest_of_script }) {
  if (!in_script) return note(EFFECTS[status]);
  const later = rest_of_script ? ", and so do its later calls of this tool" : "";
  const outcome = status === "approved" ? `runs${later}` : "fails as denied";
  return note(`If the script still waits, this call ${outcome}. If not, ${EFFECTS[status].toLowerCase()}`);
}

function summary({ id, tool, called_by, reason, status, user, key_id, created_at, expires_at, decided_by }) {
  return [
    row(html("h2", {}, called_by ? `${tool}, called by ${called_by}` : tool), badge(STATUS_WORDS[status])),
    facts([
      ["Reason", reason],
      ["User", user ? userName(user) : muted("none")],
      ["Key", key_id && code(key_id)],
      ["Asked", moment(created_at)],
      ["Expires", moment(expires_at)],
      ["Decided by", decided_by && userName(decided_by)],
      ["Id", code(id)],
    ]),
  ];
}

function approvalCard(approval, inScope) {
  const path = `approvals/${approval.id}`;
  const head = html("div", { class: "stack" }, summary(approval));
  const output = html("div", { "aria-live": "polite", tabindex: -1 });
  const buttons = row();
  const removeButtons = () => {
    output.focus();
    buttons.remove();
  };
  const decide = async (decision) => {
    try {
      const decided = await inScope(path, { body: JSON.stringify(decision) });
      fill(head, summary(decided));
      removeButtons();
      return effect(decided);
    } catch (error) {
      if (error.status !== 404 && error.status !== 409) throw error;
      // The approval is gone, or someone else was first.
      removeButtons();
      if (error.status === 409) fill(head, summary(await inScope(path)));
      return failure(error);
    }
  };
  const choice = (label, decision) =>
    button(
      label,
      reporting(buttons, output, () => decide(decision)),
    );
  fill(
    buttons,
    choice("Approve", { approved: true }),
    approval.in_script &&
      choice("Approve for the rest of the script", { approved: true, rest_of_script: true }),
    choice("Decline", { approved: false }),
  );

  const compact = approval.arguments;
  const ending = [approval.status === "pending" ? buttons : effect(approval), output];
  const body = (json) => html("div", { class: "stack" }, visibleJson(json), ending);
  return html(
    "section",
    { class: "card approval", "aria-label": `Approval ${approval.id}` },
    head,
    compact.length > MOST_UNFOLDED
      ? disclosure(`Read all ${count(compact.length)} characters of the arguments`, () => body(compact))
      : body(indented(compact)),
  );
}

export async function approvalsPage(context) {
  const { route, link } = context;
  const parser = (json) => parseExcept("arguments", json);
  const inScope = (path, options) => context.inScope(path, { ...options, parser });
  const card = (approval) => approvalCard(approval, inScope);
  if (route.approval) {
    const chosen = await inScope(`approvals/${encodeURIComponent(route.approval)}`)
      .then(card)
      .catch(failure);
    return [html("p", {}, html("a", { href: link({}) }, "All approvals")), chosen];
  }
  const list = html("div", { class: "stack" });
  const load = (after) => inScope("approvals", { query: { limit: PAGE, after } });
  const more = await paged(list, card, load, "Show newer");
  if (!list.firstChild) {
    return empty(
      "No call waits for approval",
      code("approve"),
      " in a plugin's settings makes its calls wait.",
    );
  }
  return [list, more];
}
