// Signing in through a real identity provider.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, freePort, Host } from "../host.js";
import { IdentityProvider, SCOPE, signInAtProvider } from "../oidc.js";
import { MARKUP } from "./plugins.js";
import { cells, field, link, open, outcome, press, shows } from "./stage.js";

const BUTTON = "Sign in with corp";
const stored = (page) => page.evaluate(() => Object.keys(sessionStorage));

/** Opens `route` on a new server that has a provider of its own. `prepare` gets the provider first. */
async function openWithProvider(context, route, prepare) {
  const port = await freePort();
  const at = `http://127.0.0.1:${port}`;
  const provider = await IdentityProvider.start({ consoleRedirect: `${at}/` });
  await prepare?.(provider);
  const host = new Host("granted");
  host.configure(`
    [auth]
    url = "${at}"
    [auth.issuers.corp]
    issuer = "${provider.issuer}"
    tenant = "acme"
    env = "prod"
    manage = { claim = "groups", value = "agent-admins" }
    scopes = ["${SCOPE}"]
    console_client_id = "console"`);
  try {
    await host.listen(port);
    return { page: await open(context, route, { key: null, at, issuer: provider.issuer }), provider, at };
  } finally {
    // A provider that is left open would keep the whole file from ending.
    context.after(() => Promise.all([host.close(), provider.close()]));
  }
}

test("a person signs in, lands on the page they asked for, and signs out for another", async (t) => {
  const { page, at } = await openWithProvider(t, "tools?tool=granted__user");
  await press(page, BUTTON);
  await signInAtProvider(page, "auth0|ada");
  await shows(page.getByRole("banner"), /acme \/ prod.*auth0\|ada.*manage/);
  assert.equal(page.url(), `${at}/#/tools?tool=granted__user&tenant=acme&env=prod`);
  assert.deepEqual(await stored(page), ["toolcell-key"]);
  assert.equal(await field(page, "Call as user").count(), 0);
  await press(page, "Call");
  await shows(outcome(page), '"auth0|ada"');
  await link(page, "Audit").click();
  assert.deepEqual((await cells(page, "Audit trail"))[0].slice(4, 6), ["issuer:corp", "auth0|ada"]);

  await press(page, "Sign out");
  assert.deepEqual(await stored(page), []);
  await press(page, BUTTON);
  await signInAtProvider(page, "bob");
  await shows(page.getByRole("banner"), /bob.*call/);
  await shows(page.getByRole("main"), "It needs the role manage.");
});

test("an expired token returns to signing in", async (t) => {
  const { page } = await openWithProvider(t, "audit", (provider) => {
    provider.tokenLifetime = 5;
  });
  await press(page, BUTTON);
  await signInAtProvider(page, "auth0|ada");
  await eventually(async () => {
    await page.evaluate(() => dispatchEvent(new Event("hashchange"))).catch(() => {});
    await page.waitForTimeout(200);
    return page.getByText("it has expired. Sign in again.").count();
  }, "the token to expire");
  await page.getByRole("button", { name: BUTTON }).waitFor();
  assert.deepEqual(await stored(page), []);
});

test("a refusal, a wrong state and a wrong code each say so, and leave the address", async (t) => {
  const { page, at } = await openWithProvider(t, "tools");
  async function complains(text) {
    await shows(page.getByRole("alert"), text);
    assert.equal(new URL(page.url()).search, "");
    assert.deepEqual(await stored(page), []);
  }
  async function returnWith(answer) {
    await page.context().clearCookies();
    const [request] = await Promise.all([
      page.waitForRequest(/code_challenge_method=S256/),
      press(page, BUTTON),
    ]);
    await field(page, "User").waitFor();
    const state = new URL(request.url()).searchParams.get("state");
    await page.goto(`${at}/?${new URLSearchParams({ state, ...answer })}`);
  }

  await press(page, BUTTON);
  await signInAtProvider(page, "bob", "Refuse");
  await complains("corp did not sign you in: access_denied");
  await returnWith({ error: "server_error", error_description: MARKUP });
  await complains(MARKUP);
  await returnWith({ code: "a", state: "another" });
  await complains("This sign-in did not begin in this tab");
  await returnWith({ code: "a" });
  await complains("the provider gave no token: invalid_grant");
});

test("a provider that is down is named, and can be tried again", async (t) => {
  const { page, provider } = await openWithProvider(t, "tools", (it) => it.close());
  await shows(page.getByRole("main"), "The server cannot reach the identity provider corp.");
  await provider.listen();
  await press(page, "Try again");
  await page.getByRole("button", { name: BUTTON }).waitFor();
});
