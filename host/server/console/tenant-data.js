// Exports and erases the data of a tenant, or of one of its users.

import { askToConfirm } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { save } from "./download.js";
import { bytes } from "./format.js";
import { userName } from "./visible.js";
import { action, button, card, code, failure, labelled, note, row, textInput } from "./widgets.js";

async function download(request, tenant, user) {
  const file = await request(`v1/admin/tenants/${tenant}/export`, { query: { user }, asFile: true });
  save(file, `${[tenant, user].filter(Boolean).join("-")}.json`);
  return note(`Exported ${bytes(file.size)}.`);
}

const erasureWarning = (...whose) =>
  html("p", {}, "This erases the keys, secrets and all other data of ", whose, ". It cannot be undone.");

function wholeTenant(tenant, request, onErased) {
  const erase = () =>
    askToConfirm({
      title: "Erase this tenant?",
      warning: erasureWarning(code(tenant), " and of all its users, in every environment"),
      phrase: tenant,
      label: "Erase",
      work: () => request(`v1/admin/tenants/${tenant}`, { method: "DELETE" }).then(onErased),
    });
  return card(
    html("h3", {}, "The tenant's data"),
    note("An export has all that is stored, except secrets and credentials."),
    action("Export the tenant", () => download(request, tenant)),
    row(button("Erase the tenant…", erase)),
  );
}

function oneUser(tenant, request) {
  const input = textInput("", { required: true });
  const output = html("div", { "aria-live": "polite" });
  const askToErase = (user) =>
    askToConfirm({
      title: "Erase this user?",
      warning: erasureWarning(userName(user), " in every environment of ", code(tenant)),
      phrase: user,
      label: "Erase",
      work: async () => {
        await request(`v1/admin/tenants/${tenant}/users/${encodeURIComponent(user)}`, { method: "DELETE" });
        fill(output, note("Nothing is left of ", userName(user), "."));
      },
    });
  const erase = () => {
    // A browser resolves these names in a path, and would send the request to the tenant's own address.
    const isDots = [".", ".."].includes(input.value);
    fill(output, isDots && failure({ message: "A browser cannot name this user. Use toolcell tenants." }));
    if (!isDots && input.reportValidity()) askToErase(input.value);
  };
  return card(
    html("h3", {}, "One user's data"),
    labelled("User", input),
    action("Export the user", async () => input.reportValidity() && download(request, tenant, input.value)),
    row(button("Erase the user…", erase)),
    output,
  );
}

export function tenantData(tenant, request, onErased) {
  return html("div", { class: "pair" }, wholeTenant(tenant, request, onErased), oneUser(tenant, request));
}
