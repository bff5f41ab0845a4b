// The official TypeScript client is given only the server's address, and signs in with a browser.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { launchBrowser, visit } from "./browser.js";
import { eventually } from "./host.js";
import { IdentityProvider, signInAtProvider } from "./oidc.js";
import { HostWithIssuer } from "./oidc_host.js";

const MODES = { "2026-07-28": "auto", "2025-11-25": "legacy" };

const host = new HostWithIssuer("granted", "unruly");
const landing = createServer((_, response) => response.end("Signed in."));
let provider, browser;

before(async () => {
  await once(landing.listen(0, "127.0.0.1"), "listening");
  [provider, browser] = await Promise.all([IdentityProvider.start(), launchBrowser()]);
  await host.trust(provider, 'tenant_claim = "org_id"');
});

after(async () => {
  await Promise.all([browser?.close(), provider?.close(), host.close()]);
  landing.close();
});

/** What an application keeps for the client during a sign-in. */
function application() {
  const redirectUrl = `http://127.0.0.1:${landing.address().port}/`;
  const kept = {};
  const keep = (name) => (value) => {
    kept[name] = value;
  };
  return {
    kept,
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    redirectToAuthorization: keep("link"),
    saveClientInformation: keep("client"),
    saveCodeVerifier: keep("verifier"),
    saveDiscoveryState: keep("discovery"),
    saveTokens: keep("tokens"),
    clientInformation: () => kept.client,
    codeVerifier: () => kept.verifier,
    discoveryState: () => kept.discovery,
    tokens: () => kept.tokens,
  };
}

async function signIn(context, user, revision = "2026-07-28") {
  const authProvider = application();
  const transport = () => new StreamableHTTPClientTransport(new URL("/mcp", host.url), { authProvider });
  const newClient = () =>
    new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: MODES[revision] } });

  const refused = transport();
  await assert.rejects(newClient().connect(refused), UnauthorizedError);
  const answer = await visit(browser, authProvider.kept.link, async (page) => {
    await signInAtProvider(page, user);
    await page.waitForURL(`${authProvider.redirectUrl}?*`);
    return new URL(page.url()).searchParams;
  });
  await refused.finishAuth(answer);

  const client = newClient();
  context.after(() => client.close());
  await client.connect(transport());
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return { client, tokens: authProvider.kept.tokens };
}

const call = async (client, name) => (await client.callTool({ name, arguments: {} })).structuredContent;

for (const revision of Object.keys(MODES)) {
  test(`a call's user is the token's subject, also after a refresh, in ${revision}`, async (context) => {
    const { client, tokens } = await signIn(context, "auth0|ada", revision);
    assert.deepEqual(await call(client, "granted__user"), { result: "auth0|ada" });

    // The client is handed an expired token, so that no token has to last for just the right time.
    const expired = await provider.tokenFor("auth0|ada", host.url, 1);
    await eventually(async () => (await host.request("/v1/key", expired)).status === 401, "the token's end");
    tokens.access_token = expired;
    assert.deepEqual(await call(client, "granted__user"), { result: "auth0|ada" });
    assert.equal(provider.grants.at(-1).grant_type, "refresh_token");
  });
}

test("claims give the tenant and the role", async (context) => {
  for (const [user, own, other, manages] of [
    ["bob", "acme", "globex", false],
    ["cleo", "globex", "acme", true],
  ]) {
    const { client, tokens } = await signIn(context, user);
    const { tenant, env } = await call(client, "unruly__whoami");
    assert.deepEqual([tenant, env], [own, "prod"]);
    const offered = (await client.listTools()).tools.map(({ name }) => name);
    assert.equal(offered.includes("reload_tools"), manages, user);

    const status = async (path) => (await host.request(path, tokens.access_token)).status;
    assert.equal(await status(`/v1/tenants/${own}/envs/prod/audit`), manages ? 200 : 403, user);
    assert.equal(await status(`/v1/tenants/${other}/envs/prod/tools`), 403, user);
    assert.equal(await status("/v1/admin/keys"), 403, user);
  }
});

test("a token without the tenant's claim opens nothing", async () => {
  const token = await provider.tokenFor("stranger", host.url);
  const { status, text } = await host.request("/v1/tenants/default/envs/prod/tools", token);
  assert.equal(status, 403);
  assert.match(text, /org_id/);
});

test("one user cannot join another's session", async (context) => {
  const { client } = await signIn(context, "bob", "2025-11-25");
  const headers = {
    "Mcp-Session-Id": client.transport.sessionId,
    Accept: "application/json, text/event-stream",
  };
  const body = { jsonrpc: "2.0", id: "joined", method: "ping" };
  const statusFor = async (user) =>
    (await host.request("/mcp", await provider.tokenFor(user, host.url), { body, headers })).status;
  assert.deepEqual([await statusFor("bob"), await statusFor("auth0|ada")], [200, 404]);
});
