// Stored OAuth 2 secrets, whose tokens the host gets from a real provider and attaches to a plugin's requests.

import assert from "node:assert/strict";
import { verify } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, beforeEach, test } from "node:test";
import { launchBrowser, visit } from "./browser.js";
import { eventually, freePort, Host } from "./host.js";
import { IdentityProvider, SCOPE, signInAtProvider } from "./oidc.js";

// HTTP Basic needs some of these characters encoded.
const CLIENT_SECRET = "s3cret: +/%&";
const HOUR = 3600;

const host = new Host("granted");
/** The `Authorization` of each request that the plugin made. */
const received = [];
const api = createServer((request, response) => {
  received.push(request.headers.authorization);
  response.end();
});
let provider, browser, url, apiUrl, adminKey;

before(async () => {
  await once(api.listen(0, "127.0.0.1"), "listening");
  const [port, apiHost] = [await freePort(), `127.0.0.1:${api.address().port}`];
  [url, apiUrl] = [`http://127.0.0.1:${port}`, `http://${apiHost}/`];
  const clients = [
    { client_id: "machine", grant_types: ["client_credentials"], response_types: [] },
    {
      client_id: "app",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`${url}/oauth/callback/user`],
    },
  ].map((client) => ({ ...client, client_secret: CLIENT_SECRET }));
  [provider, browser] = await Promise.all([IdentityProvider.start({ clients }), launchBrowser()]);

  // The tenants' names say whose secret their plugin uses.
  for (const owner of ["scope", "user"]) {
    host.add("granted", `tenants/${owner}`);
    host.write(
      `tenants/${owner}/granted.toml`,
      `allow.hosts = ["${apiHost}"]\nsecrets.crm = { stored = "${owner}", hosts = ["${apiHost}"] }`,
    );
  }
  host.configure(`auth.url = "${url}"\ndelivery.hosts = ["${new URL(provider.issuer).host}"]`);
  adminKey = host.createKey("--admin");
  await host.listen(port);
});

beforeEach(() => {
  [provider.tokenLifetime, provider.grants, received.length] = [HOUR, [], 0];
});

after(async () => {
  await Promise.all([browser?.close(), provider?.close(), host.close()]);
  api.close();
});

async function send(method, tenant, path, body, user) {
  const response = await fetch(`${url}/v1/tenants/${tenant}/envs/prod/${path}`, {
    method,
    headers: { Authorization: `Bearer ${adminKey}`, ...(user && { "Toolcell-User": user }) },
    body: JSON.stringify(body),
  });
  return { status: response.status, body: await response.json() };
}

async function store(tenant, client) {
  const oauth2 = {
    token_url: `${provider.issuer}/token`,
    client_secret: CLIENT_SECRET,
    scopes: [SCOPE],
    parameters: { resource: apiUrl },
    ...client,
  };
  const { status, body } = await send("PUT", tenant, "secrets/crm", { oauth2 });
  assert.equal(status, 200, JSON.stringify(body));
  assert.ok(!JSON.stringify(body).includes(CLIENT_SECRET));
}

const storeForConsent = () =>
  store("user", { client_id: "app", authorization_url: `${provider.issuer}/auth` });
const callApi = (tenant, user) => send("POST", tenant, "tools/granted/request", { url: apiUrl }, user);
const grantTypes = () => provider.grants.map((grant) => grant.grant_type);

/** Has the plugin make a request, and returns the claims of the provider's token that came with it. */
async function attached(tenant, user) {
  const { status, body } = await callApi(tenant, user);
  assert.equal(status, 200, JSON.stringify(body));
  const [, content, claims, signature] = received.at(-1).match(/^Bearer ([^.]+\.([^.]+))\.([^.]+)$/);
  assert.ok(
    verify("sha256", Buffer.from(content), provider.key.publicKey, Buffer.from(signature, "base64url")),
  );
  return JSON.parse(Buffer.from(claims, "base64url"));
}

async function linkFor(user) {
  const count = received.length;
  const { status, body } = await callApi("user", user);
  assert.deepEqual([status, body.kind, received.length], [403, "denied", count], JSON.stringify(body));
  const link = body.consent_url;
  assert.ok(body.error.includes(link), body.error);
  return link;
}

/** Follows a user's link, signs in as `account`, and returns the text of the last page. */
function consent(link, user, account, choice) {
  return visit(browser, link, async (page) => {
    assert.ok((await page.textContent("body")).includes(user));
    await page.getByRole("link", { name: "Continue" }).click();
    await signInAtProvider(page, account, choice);
    await page.waitForURL(({ origin }) => origin === url);
    return page.textContent("body");
  });
}

/** Calls until another token than `old` is attached, and returns its claims. */
function renewed(old, tenant, user) {
  return eventually(async () => {
    const claims = await attached(tenant, user);
    return claims.jti !== old.jti && claims;
  }, "a new token");
}

test("client credentials get one token for all calls", async () => {
  await store("scope", { client_id: "machine" });
  const tokens = await Promise.all(["ada", "bob", undefined].map((user) => attached("scope", user)));
  assert.deepEqual([tokens[0].client_id, tokens[0].aud], ["machine", apiUrl]);
  assert.equal(new Set(received).size, 1);
  assert.deepEqual(grantTypes(), ["client_credentials"]);
});

test("client credentials get the next token when one expires", async () => {
  provider.tokenLifetime = 1;
  await store("scope", { client_id: "machine" });
  assert.equal((await renewed(await attached("scope"), "scope")).client_id, "machine");
});

test("a wrong client secret is unavailable, and nothing is sent", async () => {
  await store("scope", { client_id: "machine", client_secret: "wrong" });
  const { status, body } = await callApi("scope");
  assert.deepEqual([status, body.kind, received], [503, "unavailable", []], JSON.stringify(body));
  assert.match(body.error, /invalid_client/);
});

test("a user's consent gives a token that is refreshed, and is that user's alone", async () => {
  await storeForConsent();
  provider.tokenLifetime = 1;
  const link = await linkFor("auth0|ada");
  assert.match(await consent(link, "auth0|ada", "ada-at-crm"), /is connected/);
  assert.ok(provider.grants[0].code_verifier);
  assert.equal((await fetch(link)).ok, false);

  // The provider takes a refresh token once, so the second renewal shows that the host kept the next one.
  let claims = await attached("user", "auth0|ada");
  for (const _ of [1, 2]) claims = await renewed(claims, "user", "auth0|ada");
  assert.deepEqual([claims.sub, claims.aud], ["ada-at-crm", apiUrl]);
  assert.deepEqual(grantTypes().slice(0, 3), ["authorization_code", "refresh_token", "refresh_token"]);

  const other = await linkFor("bob");
  assert.notEqual(other, link);
  assert.match(await consent(other, "bob", "bob-at-crm"), /is connected/);
  assert.equal((await attached("user", "bob")).sub, "bob-at-crm");
  assert.equal((await attached("user", "auth0|ada")).sub, "ada-at-crm");
  assert.equal((await callApi("user")).status, 403);
});

test("a user who refuses is asked again", async () => {
  await storeForConsent();
  assert.match(await consent(await linkFor("cleo"), "cleo", "cleo", "Refuse"), /Nothing was connected/);
  await linkFor("cleo");
  assert.deepEqual(grantTypes(), []);
});
