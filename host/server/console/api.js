// Requests to the server, with the key or token of this tab.

import { parse } from "./json.js";

const KEY = "toolcell-key";

export const storedKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  clear: () => sessionStorage.removeItem(KEY),
};

/** An error response. `answer` is the server's error, with its `kind`. */
export class Refusal extends Error {
  constructor(status, answer) {
    super(answer?.error ?? `The server answered with the status ${status}.`);
    this.status = status;
    this.answer = answer ?? {};
  }
}

function parseOrNothing(text, parser = parse) {
  try {
    return parser(text);
  } catch {
    return undefined;
  }
}

/** Returns a user as a header's value. The server reads UTF-8, and `fetch` sends each character as one byte. */
function userHeader(user) {
  // A header loses the spaces around it, which would make the call another user's.
  if (/^ | $|\p{Cc}/u.test(user)) {
    throw new Error("Nothing was sent. A user cannot begin or end with a space, or have control characters.");
  }
  return String.fromCharCode(...new TextEncoder().encode(user));
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
}

/**
 * Returns a function that makes requests, which `signal` aborts unless one `outlivesPage`. A `body` is JSON text, and
 * makes a POST by default. It may also be a blob, which is sent as bytes of no known type. With `asFile`, the answer is a
 * blob of the bytes as they came.
 */
export function connect({ signal, onResponse }) {
  return async (path, { query = {}, body, method, user, stop, asFile, parser, outlivesPage } = {}) => {
    const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
    const key = storedKey.get();
    const ended = AbortSignal.any([!outlivesPage && signal, stop].filter(Boolean));
    const response = await fetch(search ? `${path}?${search}` : path, {
      method: method ?? (body === undefined ? "GET" : "POST"),
      headers: {
        ...(key && { Authorization: `Bearer ${key}` }),
        ...(body && {
          "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json",
        }),
        ...(user && { "Toolcell-User": userHeader(user) }),
      },
      body,
      cache: "no-store",
      signal: ended,
    }).catch(unreachable);
    const reading =
      asFile && response.ok ? response.blob() : response.text().then((text) => parseOrNothing(text, parser));
    const answer = await reading.catch(unreachable);
    ended.throwIfAborted();
    onResponse(response, answer);
    if (!response.ok) throw new Refusal(response.status, answer);
    if (answer === undefined && response.status !== 204) throw new Error("The server's answer is not JSON.");
    return answer;
  };
}

/** Fetches every item of a list that comes in pages. */
export async function allItems(request, path) {
  const items = [];
  let after;
  do {
    const page = await request(path, { query: { limit: 200, after } });
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}
