// Requests to the server, with the key of this tab.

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

function parseOrNothing(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** Returns a function that makes requests, which `signal` aborts. A `body` is JSON text, and makes a POST. */
export function connect({ signal, onResponse }) {
  return async (path, { query = {}, body, stop = signal } = {}) => {
    const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
    const key = storedKey.get();
    const response = await fetch(search ? `${path}?${search}` : path, {
      method: body === undefined ? "GET" : "POST",
      headers: {
        ...(key && { Authorization: `Bearer ${key}` }),
        ...(body && { "Content-Type": "application/json" }),
      },
      body,
      cache: "no-store",
      signal: AbortSignal.any([signal, stop]),
    }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
    });
    const answer = parseOrNothing(await response.text());
    signal.throwIfAborted();
    onResponse(response);
    if (!response.ok) throw new Refusal(response.status, answer);
    if (answer === undefined) throw new Error("The server's answer is not JSON.");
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
