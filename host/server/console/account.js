// The header's account bar: who is signed in, and the choice of a scope.

import { html } from "./dom.js";
import { scopeName } from "./route.js";
import { userName } from "./visible.js";
import { badge, button, code, idInput, labelled, muted } from "./widgets.js";

function scopeForm(scope, { onScope, onTyped }) {
  const [tenant, env] = [scope.tenant, scope.env].map((id) => idInput(id, { required: true }));
  const typed = () => ({ tenant: tenant.value, env: env.value });
  const onsubmit = (event) => {
    event.preventDefault();
    onScope(typed());
  };
  const fields = [labelled("Tenant", tenant), labelled("Environment", env)];
  return html(
    "form",
    { class: "scope", "aria-label": "Scope", onsubmit, oninput: () => onTyped(typed()) },
    fields,
    html("button", {}, "Open"),
  );
}

export function accountBar(identity, scope, { onSignOut, ...scopeHandlers }) {
  const hasKey = identity.id !== null;
  const ownScope = identity.tenant ? code(scopeName(identity)) : html("span");
  return [
    identity.role === "admin" ? scopeForm(scope, scopeHandlers) : ownScope,
    html(
      "div",
      { class: "row" },
      identity.user && userName(identity.user),
      muted(hasKey ? identity.name || identity.id : "No key has been made yet"),
      badge(identity.role, "plain"),
      hasKey && button("Sign out", onSignOut),
    ),
  ];
}
