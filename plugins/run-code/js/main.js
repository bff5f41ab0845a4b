// What the event loop calls: begins the script, says when it is over, and gives its result or its error.

import { log, show } from "./console.js";
import { write } from "./json.js";
import { pendingTimers } from "./timers.js";
import { failedCalls, limit, openCalls } from "./tools.js";

export { nextDelay, runTimer } from "./timers.js";
export { nextCall, noteStart, rejectCall, resolveCall } from "./tools.js";

const MISSING_GLOBAL = /^(fetch|require|process|Buffer|Deno|XMLHttpRequest|crypto|Intl|structuredClone) is not defined/;
const MAX_UNHANDLED = 20;

/** The promises that were rejected and have no handler yet, with their reasons. */
const unhandled = new Map();
let outcome;
let hasRaced = false;

for (const name of ["race", "any"]) {
  const original = Promise[name];
  Promise[name] = function (promises) {
    hasRaced = true;
    return original.call(this, promises);
  };
}

export function begin(script, calls) {
  limit.calls = calls;
  limit.left = calls;
  script().then(
    (value) => {
      outcome = { value };
    },
    (error) => {
      outcome = { error, hasFailed: true };
    },
  );
}

export function trackRejection(promise, reason, isHandled) {
  if (isHandled) {
    unhandled.delete(promise);
  } else if (unhandled.size < MAX_UNHANDLED) {
    unhandled.set(promise, reason);
  }
}

export function throwIfFailed() {
  if (limit.error || outcome?.hasFailed) {
    throw limit.error ?? outcome.error;
  }
}

/** A script that has returned still waits for calls that it forgot to await, but not for the losers of a race. */
export function isOver() {
  if (!outcome && openCalls() === 0 && pendingTimers() === 0) {
    throwIfUnhandled();
    throw "it waits for a promise that nothing will settle, since no call is running and no timer is set";
  }
  return outcome !== undefined && (hasRaced || openCalls() === 0);
}

function throwIfUnhandled() {
  for (const reason of unhandled.values()) {
    throw reason;
  }
}

/** Returns the result as JSON, and the media type and bytes of each attachment in it. */
export function result() {
  // A script that ends in `main()`, without `return`, would otherwise hide its error.
  if (outcome.value === undefined) {
    throwIfUnhandled();
  }
  if (unhandled.size > 0) {
    unhandled.forEach((reason) => void log("[error] Uncaught in a promise: ", explain(reason)[0]));
  }
  if (pendingTimers() > 0 && !hasRaced) {
    log("[warn] ", "The script returned while a timer was set, which has not run.");
  }
  const attached = [];
  const attach = (attachment) => {
    const index = attached.includes(attachment) ? attached.indexOf(attachment) : attached.push(attachment) - 1;
    return { attachment: index, ...attachment };
  };
  const json = write(outcome.value, attach);
  return [json, attached.map((attachment) => [attachment.media_type, attachment.bytes])];
}

/** Returns the message for what the script threw, and the number of the call whose error it is. */
export function explain(error) {
  const call = failedCalls.get(error);
  let message = call ? `${call.tool} failed (${error.kind}): ${error.message}` : show(error);
  if (error instanceof RangeError && error.message.startsWith("Maximum call stack")) {
    message += ". The recursion is too deep. Give it an end, or use a loop.";
  } else if (error instanceof ReferenceError && MISSING_GLOBAL.test(error.message)) {
    message += ". A script has only the language itself, a few web APIs, and `tools`.";
  }
  return [message.toWellFormed(), call?.number];
}
