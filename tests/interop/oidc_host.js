// A `toolcell` that takes a provider's tokens and has no key.

import { freePort, Host } from "./host.js";
import { SCOPE } from "./oidc.js";

export class HostWithIssuer extends Host {
  url;

  /** `tenant` is the line of settings that says which tenant a token opens. */
  async trust(provider, tenant = 'tenant = "acme"') {
    const port = await freePort();
    this.configure(`
      auth.url = "http://127.0.0.1:${port}"
      [auth.issuers.corp]
      issuer = "${provider.issuer}"
      ${tenant}
      env = "prod"
      scopes = ["${SCOPE}"]
      manage = { claim = "groups", value = "agent-admins" }`);
    this.url = await this.listen(port);
  }

  /** Sends a request with a token. One with a body is a POST. */
  async request(path, token, { body, headers } = {}) {
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers: {
        "Content-Type": "application/json",
        ...(token && { Authorization: `Bearer ${token}` }),
        ...headers,
      },
      body: JSON.stringify(body),
    });
    return { status: response.status, headers: response.headers, text: await response.text() };
  }
}
