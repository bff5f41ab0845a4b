// Which tokens the server takes, as its provider changes keys and goes down.

import assert from "node:assert/strict";
import { createHmac, sign } from "node:crypto";
import { after, before, test } from "node:test";
import { eventually } from "./host.js";
import { IdentityProvider, newKey, SCOPE } from "./oidc.js";
import { HostWithIssuer } from "./oidc_host.js";

const USER_TOOL = "/v1/tenants/acme/envs/prod/tools/granted/user";
const METADATA = "/.well-known/oauth-protected-resource";

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const signedBy =
  ({ privateKey }) =>
  (content) =>
    sign("sha256", content, privateKey);
const callUser = (host, token, headers) => host.request(USER_TOOL, token, { body: {}, headers });

const host = new HostWithIssuer("granted");
let provider, foreign;

before(async () => {
  [provider, foreign] = await Promise.all([IdentityProvider.start(), IdentityProvider.start()]);
  await host.trust(provider);
});

after(() => Promise.all([provider?.close(), foreign?.close(), host.close()]));

/** A valid token of bob's, but for the given changes. A provider would issue few of these. */
function token({ header, signature = signedBy(provider.key), ...changes } = {}) {
  const claims = { iss: provider.issuer, aud: host.url, sub: "bob", exp: inSeconds(3600), ...changes };
  const content = `${encode({ alg: "RS256", kid: provider.key.kid, ...header })}.${encode(claims)}`;
  return `${content}.${signature(Buffer.from(content)).toString("base64url")}`;
}

function inSeconds(seconds) {
  return Math.floor(Date.now() / 1000) + seconds;
}

function withPublicKeyAsSecret(content) {
  const secret = provider.key.publicKey.export({ type: "spki", format: "pem" });
  return createHmac("sha256", secret).update(content).digest();
}

/** A server and a provider that a test may disturb. */
async function ownPair(context) {
  const [host, provider] = [new HostWithIssuer("granted"), await IdentityProvider.start()];
  context.after(() => Promise.all([provider.close(), host.close()]));
  return [host, provider];
}

function assertAnswer({ status, text }, expectedStatus, pattern) {
  assert.equal(status, expectedStatus, text);
  assert.match(text, pattern);
}

test("the token that the refused ones are made from is valid", async () => {
  for (const aud of [host.url, `${host.url}/`, `${host.url}/mcp`, ["https://other.example", host.url]]) {
    assertAnswer(await callUser(host, token({ aud })), 200, /"bob"/);
  }
});

for (const [name, make, reason] of [
  ["an expired token", () => token({ exp: inSeconds(-2) }), /has expired/],
  ["a token that never expires", () => token({ exp: undefined }), /lacks the claim `exp`/],
  ["a token that is not valid yet", () => token({ nbf: inSeconds(1800) }), /not valid yet/],
  ["another issuer's token", () => foreign.tokenFor("bob", host.url), /issuer is not one of/],
  ["another key under the issuer's key id", () => token({ signature: signedBy(newKey()) }), /not signed by/],
  [
    "an unknown key",
    () => token({ header: { kid: foreign.key.kid }, signature: signedBy(foreign.key) }),
    /not signed by/,
  ],
  [
    "an unsigned token",
    () => token({ header: { alg: "none" }, signature: () => "" }),
    /no JWT that is signed/,
  ],
  [
    "HS256 with the public key",
    () => token({ header: { alg: "HS256" }, signature: withPublicKeyAsSecret }),
    /no JWT that is signed/,
  ],
  [
    "a token for another audience",
    () => provider.tokenFor("bob", "https://other.example"),
    /audience is not/,
  ],
  ["a token for no audience", () => token({ aud: undefined }), /lacks the claim `aud`/],
  ["a token with no subject", () => token({ sub: undefined }), /lacks the claim `sub`/],
]) {
  test(`${name} is refused with the challenge`, async () => {
    const refused = await make();
    for (const path of [USER_TOOL, "/mcp"]) {
      const answer = await host.request(path, refused, { body: {} });
      assertAnswer(answer, 401, reason);
      assert.equal(
        answer.headers.get("WWW-Authenticate"),
        `Bearer resource_metadata="${host.url}${METADATA}", scope="${SCOPE}", error="invalid_token"`,
      );
    }
  });
}

test("the metadata names the server and its provider", async () => {
  for (const path of ["", "/mcp"]) {
    const { resource, authorization_servers } = JSON.parse((await host.request(METADATA + path)).text);
    assert.deepEqual([resource, authorization_servers], [host.url + path, [provider.issuer]]);
  }
});

test("with an issuer and no key, nobody is admin", async () => {
  const manager = await provider.tokenFor("auth0|ada", host.url);
  for (const [path, body] of [
    ["/v1/admin/keys", { role: "admin" }],
    ["/v1/admin/reload", {}],
    ["/v1/admin/tenants"],
    ["/metrics"],
  ]) {
    const { status, headers } = await host.request(path, null, { body });
    assert.equal(status, 401, path);
    assert.equal(
      headers.get("WWW-Authenticate"),
      `Bearer resource_metadata="${host.url}${METADATA}", scope="${SCOPE}"`,
    );
    assert.equal((await host.request(path, "made-up", { body })).status, 401, path);
  }
  for (const path of ["/v1/admin/keys", "/v1/admin/tenants", "/metrics"]) {
    assert.equal((await host.request(path, manager)).status, 403, path);
  }
});

test("a token cannot name another user or tenant", async () => {
  for (const user of ["bob", "auth0|ada"]) {
    const own = await provider.tokenFor(user, host.url);
    assert.equal((await callUser(host, own, { "Toolcell-User": user })).status, 200);
    for (const path of [USER_TOOL, "/mcp"]) {
      const answer = await host.request(path, own, { body: {}, headers: { "Toolcell-User": "cleo" } });
      assertAnswer(answer, 403, /for another user/);
    }
  }
  // The issuer has a fixed tenant, so the claim `org_id` counts for nothing.
  const cleo = await provider.tokenFor("cleo", host.url);
  assert.equal((await host.request("/v1/tenants/globex/envs/prod/tools", cleo)).status, 403);
  assertAnswer(await callUser(host, cleo), 200, /"cleo"/);
});

test("a rotated key is picked up, and the old one dropped", async (context) => {
  const [host, provider] = await ownPair(context);
  await host.trust(provider);
  const [used, unused] = [await provider.tokenFor("bob", host.url), await provider.tokenFor("bob", host.url)];
  assertAnswer(await callUser(host, used), 200, /"bob"/);
  provider.rotateKey();
  assertAnswer(await callUser(host, await provider.tokenFor("bob", host.url)), 200, /"bob"/);
  assertAnswer(await callUser(host, unused), 401, /not signed by/);
});

test("a provider that is down is unavailable, until its keys are known", async (context) => {
  const [host, provider] = await ownPair(context);
  await provider.close();
  await host.trust(provider);
  const bob = await provider.tokenFor("bob", host.url);
  const answer = await callUser(host, bob);
  assertAnswer(answer, 503, /"kind":"unavailable"/);
  assert.ok(answer.headers.has("Retry-After"));
  // A challenge would have the client throw away a good token.
  assert.ok(!answer.headers.has("WWW-Authenticate"));
  const key = host.createKey("--tenant", "acme", "--env", "prod");
  await eventually(async () => (await callUser(host, key)).status === 200, "the key to work");

  await provider.listen();
  assertAnswer(await callUser(host, bob), 200, /"bob"/);
  await provider.close();
  assertAnswer(await callUser(host, await provider.tokenFor("cleo", host.url)), 200, /"cleo"/);
  provider.rotateKey();
  assertAnswer(await callUser(host, await provider.tokenFor("cleo", host.url)), 503, /"kind":"unavailable"/);
});
