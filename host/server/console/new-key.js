// Makes a key, and shows its secret once.

import { openDialog } from "./dialogs.js";
import { html } from "./dom.js";
import {
  action,
  actionForm,
  button,
  card,
  code,
  idInput,
  labelled,
  note,
  notice,
  textInput,
} from "./widgets.js";

const ROLES = ["call", "manage", "metrics", "admin"];
const TENANT_ROLES = ["call", "manage"];

function showSecret(key) {
  const secret = html("pre", { class: "secret" }, key);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(key);
      return note("Copied.");
    } catch {
      // Browsers offer no clipboard to a page that came over plain HTTP.
      getSelection().selectAllChildren(secret);
      return note("The browser did not let the page copy. The key is selected, so copy it yourself.");
    }
  };
  const content = [
    html("p", {}, "Keep it somewhere safe now. It cannot be shown again."),
    secret,
    action("Copy", copy),
    button("I have saved it", () => dialog.close()),
  ];
  // Neither Escape nor a change of page may take the only copy away.
  const dialog = openDialog(document.body, "The new key", content, { closedby: "none" });
}

/** Any first key ends access without one. So it is an admin's, it never expires, and the tab signs in with it. */
export function firstKeyForm({ request, signIn }) {
  const name = textInput();
  const create = async () => {
    const body = JSON.stringify({ role: "admin", name: name.value.trim() });
    const { key } = await request("v1/admin/keys", { body, outlivesPage: true });
    signIn(key);
    showSecret(key);
  };
  return card(
    html("h2", {}, "Make the first key"),
    notice(
      "This server has no key, so anyone on its machine is an admin. Once it has one, every request needs a key, ",
      "and clients without one stop working.",
    ),
    note("The first key is an admin's, and this tab signs in with it. You can then make keys for tenants."),
    actionForm("Create the admin key", html("div", { class: "fields" }, labelled("Name", name)), create),
  );
}

export function newKeyForm({ route, request }, onCreated) {
  const role = html(
    "select",
    {},
    ROLES.map((it) => html("option", {}, it)),
  );
  const [tenant, env] = [route.of ?? route.tenant, route.env].map((id) => idInput(id, { required: true }));
  const [name, user, tools, offer, lifetime] = Array.from({ length: 5 }, () => textInput());
  const isForTenant = () => TENANT_ROLES.includes(role.value);
  role.addEventListener("change", () => {
    for (const input of [tenant, env, user, tools]) input.disabled = !isForTenant();
    offer.disabled = role.value === "metrics";
  });
  const tenantTerms = () => ({
    tenant: tenant.value,
    env: env.value,
    user: user.value || undefined,
    tools: tools.value.trim() ? tools.value.split(/[\s,]+/).filter(Boolean) : undefined,
  });
  const create = async () => {
    const time = lifetime.value.trim();
    const body = JSON.stringify({
      role: role.value,
      name: name.value.trim(),
      offer: (!offer.disabled && offer.value.trim()) || undefined,
      expires_in: /^\d+$/.test(time) ? Number(time) : time || undefined,
      ...(isForTenant() && tenantTerms()),
    });
    const { id, key } = await request("v1/admin/keys", { body });
    showSecret(key);
    await onCreated();
    return note("The key ", code(id), " was made.");
  };
  const fields = [
    labelled("Name", name, "A note for people."),
    labelled("Role", role),
    labelled("Tenant", tenant),
    labelled("Environment", env),
    labelled("User", user, "All of the key's calls are for this user. Empty: the caller names one."),
    labelled("Tools", tools, "Such as jq, text__stats. Empty: all."),
    labelled("Offer", offer, "Any of tools, search, code. Empty: the server's."),
    labelled("Expires in", lifetime, "Such as 12h or 30d. Empty: never."),
  ];
  return actionForm("Create", html("div", { class: "fields" }, fields), create);
}
