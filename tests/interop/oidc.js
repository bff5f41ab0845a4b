// A real OpenID Connect provider on loopback. It asks no password: whoever gives a name is that user.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

/** The scope that every resource has. The provider refuses a sign-in that asks for no scope at all. */
export const SCOPE = "tools";
/** The claims of each user's access tokens. Any other user has none of them. */
export const USERS = {
  "auth0|ada": { groups: ["staff", "agent-admins"], org_id: "acme" },
  bob: { groups: ["staff"], org_id: "acme" },
  cleo: { groups: ["agent-admins"], org_id: "globex" },
};
const HOUR = 3600;
// The provider's own pages for development would load a font from the internet.
const FORMS = {
  login: '<label>User <input name="user"></label><button>Sign in</button>',
  consent: '<button>Allow</button><button name="refusal">Refuse</button>',
};

/** Fills in the provider's two pages, in a Playwright page that is on its way to the first. */
export async function signInAtProvider(page, user, choice = "Allow") {
  await page.getByLabel("User", { exact: true }).fill(user);
  await page.getByRole("button", { name: "Sign in", exact: true }).click();
  await page.getByRole("button", { name: choice, exact: true }).click();
}

export function newKey() {
  return { kid: randomUUID(), ...generateKeyPairSync("rsa", { modulusLength: 2048 }) };
}

export class IdentityProvider {
  issuer;
  /** The key that signs tokens, as `{ kid, publicKey, privateKey }`. */
  key = newKey();
  /** How many seconds the access tokens last that are issued from now on. */
  tokenLifetime = HOUR;
  /** The parameters of each request that was given a token. */
  grants = [];
  #server = createServer((request, response) => this.#answer(request, response));
  #clients;
  #provider;

  /**
   * `consoleRedirect` is the redirect URI of the public client `console`.
   * `clients` has the metadata of further clients.
   */
  static async start({ consoleRedirect, clients = [] } = {}) {
    const started = new IdentityProvider();
    const forConsole = {
      client_id: "console",
      token_endpoint_auth_method: "none",
      redirect_uris: [consoleRedirect],
    };
    started.#clients = consoleRedirect ? [forConsole, ...clients] : clients;
    await started.listen();
    started.#configure();
    return started;
  }

  /** Listens. After `close`, that is at the same address as before. */
  async listen() {
    const port = this.issuer ? new URL(this.issuer).port : 0;
    await once(this.#server.listen(port, "127.0.0.1"), "listening");
    this.issuer = `http://127.0.0.1:${this.#server.address().port}`;
  }

  async close() {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  /** Signs with a new key, and no longer publishes the old one. */
  rotateKey() {
    this.key = newKey();
    this.#configure();
  }

  /** Issues the access token that a user would get by signing in for `resource`. */
  async tokenFor(user, resource, expiresIn = this.tokenLifetime) {
    const resourceServer = new this.#provider.ResourceServer(resource, this.#resource(resource));
    const client = await this.#provider.Client.find("direct");
    return new this.#provider.AccessToken({
      accountId: user,
      client,
      scope: SCOPE,
      resourceServer,
      expiresIn,
    }).save();
  }

  #resource(audience) {
    return { audience, scope: SCOPE, accessTokenFormat: "jwt" };
  }

  #configure() {
    const direct = { client_id: "direct", client_secret: randomUUID(), grant_types: [], response_types: [] };
    const tokenLifetime = () => this.tokenLifetime;
    this.#provider = new Provider(this.issuer, {
      clients: [direct, ...this.#clients],
      jwks: { keys: [{ kid: this.key.kid, ...this.key.privateKey.export({ format: "jwk" }) }] },
      cookies: { keys: [randomUUID()] },
      scopes: ["openid", "offline_access", SCOPE],
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        registration: { enabled: true },
        resourceIndicators: {
          getResourceServerInfo: (_, resource) => this.#resource(resource),
          useGrantedResource: () => true,
        },
      },
      findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
      extraTokenClaims: (_, token) => USERS[token.accountId],
      pkce: { required: () => true },
      issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
      // A refresh token works once, so a client that fails to keep the next one is found out.
      rotateRefreshToken: true,
      clientBasedCORS: () => false,
      renderError: (context, error) => {
        context.body = error;
      },
      ttl: {
        AccessToken: tokenLifetime,
        ClientCredentials: tokenLifetime,
        ...Object.fromEntries(
          ["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, HOUR]),
        ),
      },
    });
    this.#provider.on("grant.success", ({ oidc }) => this.grants.push({ ...oidc.params }));
    this.#provider.on("server_error", (_, error) => console.error(error));
  }

  #answer(request, response) {
    if (!request.url.startsWith("/interaction/")) return this.#provider.callback()(request, response);
    this.#interact(request, response).catch((error) => response.writeHead(500).end(error.stack));
  }

  async #interact(request, response) {
    const { prompt, params, session } = await this.#provider.interactionDetails(request, response);
    if (request.method === "GET") {
      const page = `<!doctype html><title>Provider</title><form method="post">${FORMS[prompt.name]}</form>`;
      return response.setHeader("Content-Type", "text/html").end(page);
    }
    const form = new URLSearchParams(await text(request));
    const finish = (result) => this.#provider.interactionFinished(request, response, result);
    if (prompt.name === "login") return finish({ login: { accountId: form.get("user") } });
    if (form.has("refusal")) return finish({ error: "access_denied" });
    const grant = new this.#provider.Grant({ accountId: session.accountId, clientId: params.client_id });
    if (params.scope) grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, SCOPE);
    return finish({ consent: { grantId: await grant.save() } });
  }
}
