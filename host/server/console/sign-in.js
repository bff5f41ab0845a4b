// The sign-in form, with a field for a key and a button for each identity provider.

import { fill, html } from "./dom.js";
import { beginSignIn } from "./oauth.js";
import { action, button, code, failure, labelled, note, notice } from "./widgets.js";

function providerChoice(provider, options, retry) {
  const { name, authorization_endpoint, redirect_uri } = provider;
  if (!authorization_endpoint) {
    return [notice(`The server cannot reach the identity provider ${name}.`), button("Try again", retry)];
  }
  // The provider sends people back to the server's public address, and session storage is kept by origin.
  if (new URL(redirect_uri).origin !== location.origin) {
    const link = html("a", { href: redirect_uri + location.hash }, redirect_uri);
    return note(`To sign in with ${name}, open `, link, ".");
  }
  return action(`Sign in with ${name}`, () => beginSignIn(provider, options));
}

/** Fills in later, so that a slow provider does not hold up someone who has a key. */
function providerList(request, options) {
  const list = html("div", { class: "stack providers" });
  const load = async () => {
    const choices = ({ issuers }) => issuers.map((it) => providerChoice(it, options, load));
    fill(list, await request("oauth/console").then(choices).catch(failure));
  };
  load();
  return list;
}

export function signInForm({ complaint, onKey, request, asksAgain }) {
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
    problem,
    providerList(request, { asksAgain }),
    note(
      code("toolcell keys create"),
      " makes a key. It is kept in this tab until you sign out or close it.",
    ),
    labelled("Key", input),
    html("button", { class: "primary" }, "Sign in"),
  );
}
