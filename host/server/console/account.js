// Signing in and out, and the choice of a scope.

import { fill, html } from "./dom.js";
import { ID_PATTERN, scopeName } from "./route.js";
import { badge, button, code, failure, labelled, muted, note } from "./widgets.js";

export function signInForm(complaint, onKey) {
  const input = html("input", { type: "password", required: true, autocomplete: "off" });
  const problem = html("div", {}, complaint && failure({ message: complaint }));
  const onsubmit = (event) => {
    event.preventDefault();
    const key = input.value.trim();
    // A header can carry only printable ASCII.
    if (/^[!-~]+$/.test(key)) onKey(key);
    else
      fill(problem, failure({ message: "A key has only ASCII letters, digits and signs, and no spaces." }));
  };
  return html(
    "form",
    { class: "card sign-in", onsubmit },
    html("h1", { tabindex: -1 }, "Sign in"),
    note(
      code("toolcell keys create"),
      " makes a key. It is kept in this tab until you sign out or close it.",
    ),
    labelled("Key", input),
    problem,
    html("button", { class: "primary" }, "Sign in"),
  );
}

function scopeForm(scope, { onScope, onTyped }) {
  const title = "Letters, digits and _ - . : @, starting with a letter or digit";
  const [tenant, env] = [scope.tenant, scope.env].map((value) =>
    html("input", { value, required: true, pattern: ID_PATTERN, title, autocapitalize: "off" }),
  );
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
  return [
    identity.role === "admin" ? scopeForm(scope, scopeHandlers) : code(scopeName(identity)),
    html(
      "div",
      { class: "row" },
      muted(hasKey ? identity.name || identity.id : "No key has been made yet"),
      badge(identity.role, "plain"),
      hasKey && button("Sign out", onSignOut),
    ),
  ];
}
