// The tenants, and the status and quotas of one.

import { askToConfirm } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { quotaForm, quotaSummary } from "./quotas.js";
import { isId } from "./route.js";
import { tenantData } from "./tenant-data.js";
import {
  action,
  badge,
  button,
  card,
  chosenHeading,
  empty,
  idInput,
  labelled,
  note,
  pagedTable,
  row,
} from "./widgets.js";

const PAGE = 50;
const SUSPENSION = "Its keys, tokens, calls and updaters stop until it is resumed. Its data stays.";

const statusBadge = ({ suspended }) => badge(suspended ? "suspended" : "active");

function statusCard(stored, change) {
  const node = card();
  const set = async (suspended) => show(await change({ suspended }));
  const suspend = () =>
    askToConfirm({
      title: `Suspend ${stored.tenant}?`,
      warning: html("p", {}, SUSPENSION),
      label: "Suspend",
      work: () => set(true),
    });
  const show = (current) => {
    fill(
      node,
      row(html("h3", {}, "Status"), statusBadge(current)),
      current.suspended
        ? [note(SUSPENSION), action("Resume", () => set(false))]
        : row(button("Suspend…", suspend)),
    );
  };
  show(stored);
  return node;
}

async function tenantPage(tenant, { request, link }) {
  const back = html("a", { href: link({}) }, "All tenants");
  if (!isId(tenant)) return empty("There is no such tenant", back);
  const path = `v1/admin/tenants/${tenant}`;
  // A tenant comes into being with the first thing that is stored for it, which may be its quotas.
  const stored = await request(path).catch((error) => {
    if (error.status !== 404) throw error;
    return { tenant, suspended: false, quotas: {}, isNew: true };
  });
  const change = (changes) => request(path, { method: "PATCH", body: JSON.stringify(changes) });
  const onErased = () => fill(page, empty(`${tenant} is erased`, back));
  const page = html(
    "div",
    { class: "stack" },
    row(chosenHeading(tenant), html("a", { href: link({ view: "keys", of: tenant }) }, "Its keys"), back),
    stored.isNew && note("Nothing was stored for this tenant when this page opened."),
    statusCard(stored, change),
    card(html("h3", {}, "Quotas"), quotaForm(stored.quotas, change)),
    tenantData(tenant, request, onErased),
  );
  return page;
}

function lookupForm(link) {
  const tenant = idInput("", { required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    location.assign(link({ of: tenant.value }));
  };
  const parts = [labelled("A listed or new tenant", tenant), html("button", {}, "Show")];
  return html("form", { class: "filters short", onsubmit }, parts);
}

export async function tenantsPage(context) {
  const { route, request, link } = context;
  if (route.of) return tenantPage(route.of, context);
  const columns = [
    ["Tenant", (it) => html("a", { href: link({ of: it.tenant }) }, it.tenant), "subject"],
    ["Status", statusBadge],
    ["Quotas", (it) => quotaSummary(it.quotas)],
    ["Quotas of each user", (it) => quotaSummary(it.quotas.per_user)],
  ];
  const load = (after) => request("v1/admin/tenants", { query: { limit: PAGE, after } });
  const none = empty(
    "No tenants yet",
    "A tenant is listed once it has a key, a call or anything else stored.",
  );
  return [lookupForm(link), await pagedTable("Tenants", columns, load, none, "Show more")];
}
