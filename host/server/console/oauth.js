// Signs in at an identity provider, with an authorization code and PKCE. The server redeems the code.

/** The entry in session storage that outlasts the visit to the provider. */
const PENDING = "toolcell-sign-in";

function base64Url(buffer) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(buffer)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

const randomText = () => base64Url(crypto.getRandomValues(new Uint8Array(32)));

/** Leaves for a provider. With `asksAgain`, the provider must not reuse its own session. */
export async function beginSignIn(provider, { asksAgain }) {
  const { name, issuer, client_id, scope, resource, redirect_uri } = provider;
  const [state, verifier] = [randomText(), randomText()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const parameters = {
    response_type: "code",
    client_id,
    scope,
    resource,
    redirect_uri,
    state,
    code_challenge: base64Url(digest),
    code_challenge_method: "S256",
    ...(asksAgain && { prompt: "login" }),
  };
  const address = new URL(provider.authorization_endpoint);
  for (const [key, value] of Object.entries(parameters)) address.searchParams.set(key, value);
  sessionStorage.setItem(PENDING, JSON.stringify({ name, issuer, state, verifier, hash: location.hash }));
  location.assign(address);
}

/** Takes a provider's answer out of the address bar, and puts back the page that the sign-in began on. */
export function takeProviderAnswer() {
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  if (!answer.code && !answer.error) return undefined;
  const pending = JSON.parse(sessionStorage.getItem(PENDING));
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", location.pathname + (pending?.hash ?? ""));
  return { answer, pending };
}

/** Returns the token for a provider's answer. */
export async function redeem({ answer, pending }, request) {
  // Anyone can make a link with a code or an error in it, so nothing is believed before this check.
  if (!pending || answer.state !== pending.state) {
    throw new Error("This sign-in did not begin in this tab, or is over. Sign in again.");
  }
  // RFC 9207: a code from one provider must not be sent to another.
  const issuers = [answer.iss, pending.issuer].filter(Boolean).map((it) => it.replace(/\/+$/, ""));
  if (new Set(issuers).size > 1)
    throw new Error(`The answer came from another provider than ${pending.name}.`);
  if (answer.error) {
    throw new Error(`${pending.name} did not sign you in: ${answer.error_description || answer.error}`);
  }
  const body = JSON.stringify({ issuer: pending.name, code: answer.code, code_verifier: pending.verifier });
  return (await request("oauth/console", { body })).access_token;
}
