// `tools`, `search` and `describe`, and the calls that the event loop has yet to start or to answer.

import { withAttachments } from "./attachments.js";
import { parse, write } from "./json.js";

const { describe, names, search } = globalThis.native;
/** What the language asks any object for when it needs a text. Like `then`, these are not taken for operations. */
const CONVERSIONS = new Set(["toJSON", "toString", Symbol.toPrimitive]);

const waiting = [];
const running = new Map();
/** For the error of each failed call, the call's number and tool. */
export const failedCalls = new WeakMap();
export const limit = { calls: 0, left: 0, error: undefined };

function call(tool, parameters) {
  if (limit.left === 0) {
    const advice = "Ask each tool for more at once, or split the work.";
    limit.error ??= new Error(`a script may make at most ${limit.calls} calls. ${advice}`);
    // The event loop ends the script. If this threw, a loop could catch it and go on without its calls.
    return new Promise(() => {});
  }
  // The error is made now, since only now does its stack have the script's line.
  const error = new Error();
  const text = write(parameters ?? {}, (attachment) => attachment.data);
  limit.left -= 1;
  return new Promise((resolve, reject) => waiting.push({ tool: tool.toWellFormed(), text, error, resolve, reject }));
}

/** Returns a function that calls the tool at a path, and whose members are the paths below it. */
function atPath(path) {
  const listed = () => names(path?.toWellFormed());
  const below = (name) => atPath(path === undefined ? name : `${path}.${name}`);
  const label = () => `[${path ?? "tools"}: ${listed().join(", ") || "a tool, which needs (args)"}]`;
  return new Proxy(path === undefined ? {} : (parameters) => call(path, parameters), {
    get(_, name) {
      if (CONVERSIONS.has(name)) {
        return label;
      }
      return typeof name === "string" && name !== "then" ? below(name) : undefined;
    },
    has: (_, name) =>
      typeof name === "string" && (listed().includes(name) || !describe((path ? `${path}.${name}` : name).toWellFormed())[1]),
    ownKeys: listed,
    getOwnPropertyDescriptor: (_, name) => ({ value: below(name), enumerable: true, configurable: true, writable: true }),
  });
}

export const openCalls = () => waiting.length + running.size;

export const nextCall = () => (waiting.length > 0 ? [waiting[0].tool, waiting[0].text] : undefined);

export const noteStart = (number) => void running.set(number, waiting.shift());

function take(number) {
  const taken = running.get(number);
  running.delete(number);
  return taken;
}

export function resolveCall(number, json, attachments) {
  const value = parse(json);
  take(number).resolve(attachments.length > 0 ? withAttachments(value, attachments) : value);
}

export function rejectCall(number, kind, message, fields, retryAfter) {
  const { tool, error, reject } = take(number);
  Object.assign(error, { message, kind, fields: fields.map(([pointer, message]) => ({ pointer, message })) });
  if (retryAfter !== undefined) {
    error.retry_after_ms = retryAfter;
  }
  failedCalls.set(error, { number, tool });
  reject(error);
}

globalThis.tools = atPath(undefined);

globalThis.search = (query, options) => {
  const most = options?.limit ?? query?.limit ?? (typeof options === "number" ? options : undefined);
  const found = parse(search(String(query?.query ?? query ?? "").toWellFormed(), most && Math.min(Math.max(most, 1), 1000)));
  // A model that has seen the answer of `search_tools` looks for the list under `tools`.
  return Object.defineProperty(found, "tools", { value: found });
};

globalThis.describe = (name) => {
  const [answer, kind] = describe(String(name).toWellFormed());
  if (kind) {
    throw Object.assign(new Error(answer), { kind, fields: [] });
  }
  return parse(answer);
};
