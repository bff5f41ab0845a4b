// What the event loop calls: begins the script, and gives its result or its error.

import { hasLogged, log, show } from "./console.js";
import { write } from "./json.js";
import { abandonTimers, hasWantedTimers, nextDelay } from "./timers.js";
import { calls, failedCalls, isToolPath } from "./tools.js";

export { runTimer } from "./timers.js";
export { callError, readResult } from "./tools.js";

const { abandonCalls, names } = globalThis.native;
const MAX_UNHANDLED = 20;

/** The promises that were rejected and have no handler yet, with their reasons. */
const unhandled = new Map();

// What is still open when a race has been decided has probably lost it, so the script's end does not wait for that.
for (const name of ["race", "any"]) {
  const original = Promise[name];
  Promise[name] = function (promises) {
    return original.call(this, promises).finally(() => {
      abandonCalls();
      abandonTimers();
    });
  };
}

/** Returns the promise of the script's value. */
export async function begin(script, limit) {
  calls.limit = limit;
  const value = await script();
  // Some models write the whole script as one function.
  return typeof value === "function" && !isToolPath(value) ? await value() : value;
}

export function trackRejection(promise, reason, isHandled) {
  if (isHandled) {
    unhandled.delete(promise);
  } else if (unhandled.size < MAX_UNHANDLED) {
    unhandled.set(promise, reason);
  }
}

/** Returns how long the event loop may wait for the running calls, or nothing if for as long as they take. */
export function timeToWait(runningCalls) {
  const delay = nextDelay();
  if (runningCalls === 0 && delay === undefined) {
    throwIfUnhandled();
    throw "it waits for a promise that nothing will settle, since no call is running and no timer is set";
  }
  return delay;
}

function throwIfUnhandled() {
  for (const reason of unhandled.values()) {
    throw reason;
  }
}

/** Returns the result as JSON, and the media type and bytes of each attachment in it. */
export function result(value) {
  // A script that starts `main()` without waiting for it would otherwise hide its error.
  if (value === undefined) {
    throwIfUnhandled();
    if (calls.made === 0 && !hasLogged()) {
      log(
        "[warn] ",
        "The script returned nothing, printed nothing and called no tool. End it with `return`.",
      );
    }
  }
  if (unhandled.size > 0) {
    unhandled.forEach((reason) => void log("[error] Uncaught in a promise: ", explain(reason)[0]));
  }
  if (hasWantedTimers()) {
    log("[warn] ", "The script returned while a timer was set, which has not run.");
  }
  const attached = [];
  const attach = (attachment) => {
    const index = attached.includes(attachment)
      ? attached.indexOf(attachment)
      : attached.push(attachment) - 1;
    return { attachment: index, ...attachment };
  };
  const json = write(value, attach);
  return [json, attached.map((attachment) => [attachment.media_type, attachment.bytes])];
}

/** Returns the message for what the script threw, and the number of the call whose error it is. */
export function explain(error) {
  const call = failedCalls.get(error);
  const message = call
    ? `${call.tool} failed (${error.kind}): ${error.message}`
    : show(error) + advice(error);
  return [message.toWellFormed(), call?.number];
}

function advice(error) {
  if (error instanceof RangeError && error.message.startsWith("Maximum call stack")) {
    return ". The recursion is too deep. Give it an end, or use a loop.";
  }
  if (error instanceof TypeError && /bigint/i.test(error.message)) {
    return ". An integer beyond 2^53 is a BigInt here. Use String(n), or Number(n) if it may be rounded.";
  }
  const missing = error instanceof ReferenceError && /^(\S+) is not defined/.exec(error.message)?.[1];
  if (missing && (/^(codemode|search_tools|call_tool|mcp)$|__/.test(missing) || names(missing).length > 0)) {
    return ". Call a tool as tools.PLUGIN.OPERATION(args), and find one with search(query).";
  }
  const isOfPlatform = /^(fetch|require|process|Buffer|Deno|XMLHttpRequest|crypto|Intl)$/.test(missing);
  return isOfPlatform ? ". A script has only the language itself, a few web APIs, and `tools`." : "";
}
