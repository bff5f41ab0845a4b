// The server's keys: a list, and revoking one.

import { askToConfirm } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { moment } from "./format.js";
import { firstKeyForm, newKeyForm } from "./new-key.js";
import { scopeName } from "./route.js";
import { userName } from "./visible.js";
import {
  badge,
  button,
  code,
  disclosure,
  empty,
  failure,
  idInput,
  labelled,
  muted,
  notice,
  pagedTable,
  row,
} from "./widgets.js";

const PAGE = 50;

function statusOf({ revoked, expires }) {
  if (revoked) return "revoked";
  return expires && new Date(expires) <= new Date() ? "expired" : "active";
}

function statusCell(key, { identity, request }) {
  const revoke = () =>
    askToConfirm({
      title: `Revoke the key ${key.name || key.id}?`,
      warning: [
        html("p", {}, "Every node refuses ", code(key.id), " at once. This cannot be undone."),
        key.id === identity.id &&
          notice(
            "You are signed in with this key. Without another admin key, only ",
            code("toolcell keys create --admin"),
            " lets you back in.",
          ),
      ],
      label: "Revoke",
      work: async () => {
        await request(`v1/admin/keys/${key.id}`, { method: "DELETE" });
        fill(cell, badge("revoked"));
        // With a revoked key, this request leads to the sign-in form.
        if (key.id === identity.id) await request("v1/key");
      },
    });
  const status = statusOf(key);
  const cell = row(badge(status), status === "active" && button("Revoke", revoke));
  return cell;
}

function columns(context) {
  const name = (it) => [
    it.name && [it.name, " "],
    code(it.id),
    it.id === context.identity.id && muted(" yours"),
  ];
  return [
    ["Key", name, "subject"],
    ["Role", (it) => it.role],
    ["Scope", (it) => (it.tenant ? scopeName(it) : muted("server"))],
    ["User", (it) => (it.user ? userName(it.user) : muted("any"))],
    ["Tools", (it) => (it.tools ? code(it.tools.join(", ")) : muted("all"))],
    ["Offer", (it) => (it.offer ? code(it.offer.join(", ")) : muted("default"))],
    ["Created", (it) => moment(it.created), "time"],
    ["Expires", (it) => (it.expires ? moment(it.expires) : muted("never")), "time"],
    ["Status", (it) => statusCell(it, context), "buttons"],
  ];
}

function filterForm({ route, link }) {
  const tenant = idInput(route.of);
  const onsubmit = (event) => {
    event.preventDefault();
    location.assign(link({ of: tenant.value }));
  };
  return html(
    "form",
    { class: "filters short", "aria-label": "Filters", onsubmit },
    labelled("Keys of the tenant", tenant),
    row(
      html("button", { "data-chosen": Boolean(route.of) }, "Filter"),
      route.of && html("a", { href: link({}) }, "Clear"),
    ),
  );
}

export async function keysPage(context) {
  const { route, request, identity } = context;
  if (identity.id === null) return firstKeyForm(context);
  const load = (after) => request("v1/admin/keys", { query: { tenant: route.of, limit: PAGE, after } });
  const none = empty("This tenant has no keys", "Make one above, or clear the filter.");
  const list = html("div", { class: "stack" });
  const update = async () =>
    fill(list, await pagedTable("Keys", columns(context), load, none, "Show more").catch(failure));
  await update();
  const maker = disclosure("New key", () => newKeyForm(context, update));
  return [html("section", { class: "card" }, maker), filterForm(context), list];
}
