// Replaces the engine's `fetch`, which follows no redirect, and leaks handles for each request and for each
// piece of a body until the host ends the call.

import { checkRunning } from "toolcell:instance";
import "../uncaught.js";
import { decoded } from "./encoding.js";
import { exchange, type Outgoing, type Reply } from "./exchange.js";
import { whenThereIsRoom } from "./room.js";

/** The usual phrase of each status, which the build defines. The host does not pass on the server's own. */
declare const TOOLCELL_STATUS_TEXTS: Record<number, string>;

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [204, 205, 304];

globalThis.fetch = async (input, init) => {
  checkRunning("requests");
  // The stack of an error that is made after an `await` lacks the caller.
  const caller = new Error();
  try {
    return await follow(input, init);
  } catch (thrown) {
    if (thrown instanceof TypeError) Object.defineProperty(thrown, "stack", { value: caller.stack });
    throw thrown;
  }
};

async function follow(input: RequestInfo | URL, init: RequestInit | undefined): Promise<Response> {
  const request = new Request(input, init);
  let outgoing: Outgoing = {
    url: new URL(request.url),
    method: request.method,
    headers: new Headers(request.headers),
    body: new Uint8Array(await request.arrayBuffer()),
    signal: init?.signal ?? request.signal,
  };
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    if (outgoing.signal?.aborted) throw outgoing.signal.reason;
    if (!/^https?:$/.test(outgoing.url.protocol)) throw new TypeError("only http and https can be fetched");
    const reply = await whenThereIsRoom(() => exchange(outgoing), outgoing.signal);
    const location = REDIRECTS.includes(reply.status) ? reply.headers.get("location") : null;
    if (location === null || init?.redirect === "manual") {
      return responseOf(await decoded(reply, outgoing.url), outgoing.url, hop > 0);
    }
    if (init?.redirect === "error") throw new TypeError(`${outgoing.url.host} answered with a redirect`);
    outgoing = redirected(outgoing, reply.status, new URL(location, outgoing.url.href));
  }
  throw new TypeError(`${outgoing.url.host} redirects more than ${MAX_REDIRECTS} times`);
}

function redirected(before: Outgoing, status: number, url: URL): Outgoing {
  const becomesGet = status === 303 ? before.method !== "HEAD" : status < 303 && before.method === "POST";
  const dropped = [
    ...(url.origin === before.url.origin ? [] : ["authorization", "cookie"]),
    ...(becomesGet ? ["content-type", "content-encoding", "content-language", "content-location"] : []),
  ];
  const headers = new Headers([...before.headers].filter(([name]) => !dropped.includes(name)));
  return { ...before, url, headers, ...(becomesGet && { method: "GET", body: new Uint8Array() }) };
}

function responseOf({ status, headers, body }: Reply, url: URL, isRedirected: boolean): Response {
  const init = { status, statusText: TOOLCELL_STATUS_TEXTS[status] ?? "", headers };
  const create = (): Response =>
    // The constructor takes none of these, and the engine has no `clone`.
    Object.defineProperties(new Response(WITHOUT_BODY.includes(status) ? null : body, init), {
      url: { value: url.href },
      redirected: { value: isRedirected },
      headers: { value: headers },
      clone: { value: create },
    });
  return create();
}
