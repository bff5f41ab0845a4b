// The console's entry point. It shows the view that the URL names, as far as the signed-in key allows.

import { accountBar } from "./account.js";
import { connect, Refusal, storedKey } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { auditPage } from "./audit.js";
import { fill, html } from "./dom.js";
import { filesPage } from "./files.js";
import { guardPage } from "./guard.js";
import { canKeepDigits } from "./json.js";
import { keysPage } from "./keys.js";
import { messagesPage } from "./messages.js";
import { redeem, takeProviderAnswer } from "./oauth.js";
import { pluginsPage } from "./plugins.js";
import { hashOf, isId, isSameScope, readRoute, scopeName } from "./route.js";
import { scriptsPage } from "./scripts.js";
import { signInForm } from "./sign-in.js";
import { tenantsPage } from "./tenants.js";
import { toolsPage } from "./tools.js";
import { updatersPage } from "./updaters.js";
import { usagePage } from "./usage.js";
import { button, code, empty, failure, row } from "./widgets.js";

// A view that holds what someone has typed has no button to refresh it.
const VIEWS = [
  { name: "plugins", title: "Plugins", page: pluginsPage, needs: "manage" },
  { name: "tools", title: "Tools", page: toolsPage, holdsInput: true },
  { name: "scripts", title: "Scripts", page: scriptsPage, holdsInput: true },
  { name: "approvals", title: "Approvals", page: approvalsPage, needs: "manage" },
  { name: "usage", title: "Usage", page: usagePage, needs: "manage" },
  { name: "audit", title: "Audit", page: auditPage, needs: "manage" },
  { name: "guard", title: "Guard", page: guardPage, holdsInput: true },
  { name: "messages", title: "Messages", page: messagesPage, needs: "manage" },
  { name: "updaters", title: "Updaters", page: updatersPage, needs: "manage" },
  { name: "files", title: "Files", page: filesPage, needs: "manage" },
  { name: "tenants", title: "Tenants", page: tenantsPage, needs: "admin" },
  { name: "keys", title: "Keys", page: keysPage, needs: "admin" },
];
/** Each role includes those before it. The role `metrics` opens no view. */
const ROLES = ["call", "manage", "admin"];

const PARTS = ["main", "account", "views", "degraded", "unopened", "skip"];
const [main, account, views, degraded, unopened, skip] = PARTS.map((id) => document.getElementById(id));
/** The fields that someone may have typed into, by their view, scope and name. They outlive a visit. */
const keptFields = new Map();
let visit = new AbortController();
let identity;
let shownPlace;
let openScope;

/** Aborts the requests of the previous page, and returns the means to make new ones. */
function beginVisit({ isSigningIn } = {}) {
  visit.abort();
  visit = new AbortController();
  const onResponse = (response, answer) => {
    degraded.hidden = !response.headers.has("Toolcell-Degraded");
    if (response.status === 401 && !isSigningIn)
      askForKey({ complaint: storedKey.get() && new Refusal(401, answer).message });
  };
  const send = connect({ signal: visit.signal, onResponse });
  const request = async (path, options) => {
    // A request that has effects must not go to another scope than the header shows.
    if ((options?.body !== undefined || options?.method) && !unopened.hidden)
      throw new Error(`Nothing was sent. ${unopened.textContent}`);
    return send(path, options);
  };
  return { signal: visit.signal, request };
}

function askForKey({ complaint, asksAgain }) {
  const { request } = beginVisit({ isSigningIn: true });
  storedKey.clear();
  keptFields.clear();
  identity = shownPlace = openScope = undefined;
  unopened.hidden = true;
  document.title = "Sign in · Toolcell";
  fill(account);
  fill(views);
  fill(main, signInForm({ complaint, onKey: signIn, request, asksAgain }));
  main.querySelector("input").focus();
}

function signIn(key) {
  storedKey.set(key);
  openScope = undefined;
  start({ movesFocus: true });
}

// The provider's own session would otherwise sign the same person in again, unasked.
const signOut = () => askForKey({ asksAgain: true });

async function finishSignIn(returned) {
  fill(main, html("p", { class: "waiting" }, "Signing in…"));
  try {
    signIn(await redeem(returned, beginVisit({ isSigningIn: true }).request));
  } catch (error) {
    // A stray link must not sign anyone out.
    if (storedKey.get()) start({ movesFocus: false });
    else askForKey({ complaint: error.message });
  }
}

async function start({ movesFocus }) {
  const { signal, request } = beginVisit();
  try {
    identity = await request("v1/key");
  } catch (error) {
    const retry = button("Try again", () => start({ movesFocus: true }));
    const choices = row(retry, storedKey.get() && button("Sign out", signOut));
    if (!signal.aborted) fill(main, html("div", { class: "stack" }, failure(error), choices));
    return;
  }
  show({ movesFocus });
}

const mayRead = ({ needs = "call" }) => ROLES.indexOf(identity.role) >= ROLES.indexOf(needs);

function showAccount(scope) {
  const onTyped = (typed) => {
    unopened.hidden = isSameScope(typed, scope);
    const advice = `Press Open to go to ${scopeName(typed)}, or type the old scope again.`;
    fill(unopened, !unopened.hidden && `This page is still that of ${scopeName(scope)}. ${advice}`);
  };
  const onScope = (chosen) => {
    const { view, tool } = readRoute();
    location.assign(hashOf({ view, ...chosen, tool }));
  };
  fill(account, accountBar(identity, scope, { onScope, onTyped, onSignOut: signOut }));
  onTyped(scope);
  openScope = scope;
}

function showFrame(view, scope) {
  document.title = `${view.title} · ${scope.tenant}/${scope.env} · Toolcell`;
  // A scope that was typed and not yet opened stays in the header, with its warning, from page to page.
  if (!openScope || !isSameScope(scope, openScope)) showAccount(scope);
  const link = ({ name, title }) =>
    html(
      "a",
      { href: hashOf({ view: name, ...scope }), "aria-current": name === view.name && "page" },
      title,
    );
  fill(views, VIEWS.map(link));
}

/** The page for a scope that the key cannot open. The address stays, so the right key leads there. */
function foreignScope(view, route) {
  const own = hashOf({ view: view.name, tenant: identity.tenant, env: identity.env });
  return empty(
    `This key cannot open ${scopeName(route)}`,
    "Sign out and use a key for that scope, or ",
    html("a", { href: own }, `go to ${scopeName(identity)}`),
    ".",
  );
}

async function contentOf(view, route, request) {
  const { tenant, env } = route;
  if (identity.role !== "admin" && !isSameScope(route, identity)) return foreignScope(view, route);
  if (!mayRead(view)) {
    return empty("This key cannot read this page", "It needs the role ", code(view.needs), ".");
  }
  if (![tenant, env].every(isId)) {
    return empty("There is no such scope", "An id has letters, digits and _ - . : @. Choose another above.");
  }
  return view.page({
    route,
    identity,
    signIn,
    isAdmin: identity.role === "admin",
    mayManage: identity.role !== "call",
    keep: (name, make) => {
      const key = JSON.stringify([view.name, tenant, env, name]);
      if (!keptFields.has(key)) keptFields.set(key, make());
      return keptFields.get(key);
    },
    request,
    inScope: (path, options) => request(`v1/tenants/${tenant}/envs/${env}/${path}`, options),
    link: (choices) => hashOf({ view: view.name, tenant, env, ...choices }),
  });
}

function showMetricsKey() {
  document.title = "Toolcell";
  fill(account, accountBar(identity, undefined, { onSignOut: signOut }));
  const advice = ["A key with the role ", code("metrics"), " opens only ", code("/metrics")];
  fill(main, empty("This key cannot use the console", advice, ". Sign out and use another key."));
}

async function show({ movesFocus }) {
  if (identity.role === "metrics") return showMetricsKey();
  const asked = readRoute();
  const view = VIEWS.find(({ name }) => name === asked.view) ?? VIEWS.find(mayRead);
  const scope = {
    tenant: asked.tenant ?? identity.tenant ?? "default",
    env: asked.env ?? identity.env ?? "default",
  };
  const route = { ...asked, view: view.name, ...scope };
  history.replaceState(null, "", hashOf(route));
  showFrame(view, scope);

  // Each visit fills an element of its own, so a late answer has nowhere to appear.
  const [heading, content] = [html("h1", { tabindex: -1 }, view.title), html("div", { class: "stack" })];
  const load = async () => {
    const { signal, request } = beginVisit();
    fill(content, html("p", { class: "waiting" }, "Loading…"));
    const made = await contentOf(view, route, request).catch(failure);
    if (!signal.aborted) fill(content, made);
  };
  const refresh = mayRead(view) && !view.holdsInput && button("Refresh", load);
  fill(main, html("div", { class: "title" }, heading, refresh), content);
  if (movesFocus) heading.focus();

  const place = hashOf({ view: view.name, ...scope });
  const staysInView = place === shownPlace;
  shownPlace = place;
  await load();
  if (staysInView && document.activeElement === heading) content.querySelector("[data-chosen]")?.focus();
}

// Following the skip link would replace the route in the URL's hash.
skip.addEventListener("click", (event) => {
  event.preventDefault();
  main.querySelector("h1")?.focus();
});
addEventListener("hashchange", () => identity && show({ movesFocus: true }));

const returned = takeProviderAnswer();
if (!canKeepDigits) {
  fill(main, empty("This browser is too old", "It would round large numbers, as it lacks JSON.rawJSON."));
} else if (returned) finishSignIn(returned);
else start({ movesFocus: false });
