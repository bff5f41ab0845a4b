// `tools`, `search` and `describe`.

import { withAttachments } from "./attachments.js";
import { parse, writeArguments } from "./json.js";

const { addCall, describe, fail, names, search } = globalThis.native;
/** What the language asks any object for when it needs a text. Like `then`, these are not taken for operations. */
const CONVERSIONS = new Set(["toJSON", "toString", Symbol.toPrimitive]);
/** So many calls note their line when they are made. That is slow, so a later call's error has the line of its `await`. */
const CALLS_WITH_LINE = 16;
const PATH = Symbol("path");

/** For the error of each failed call, the call's number and tool. */
export const failedCalls = new WeakMap();
export const calls = { made: 0, limit: 0 };

function call(tool, parameters) {
  if (calls.made < calls.limit) {
    const text = writeArguments(tool, parameters ?? {});
    calls.made += 1;
    return addCall(tool, text, calls.made <= CALLS_WITH_LINE ? new Error() : undefined);
  }
  if (calls.made++ === calls.limit) {
    fail(
      new Error(
        `a script may make at most ${calls.limit} calls. Ask each tool for more at once, or split the work.`,
      ),
    );
  }
  // If this threw, a loop could catch the error and go on without its calls.
  return new Promise(() => {});
}

/** Returns a function that calls the tool at a path, and whose members are the paths below it. */
function atPath(path) {
  const known = path === undefined ? {} : (parameters) => call(path, parameters);
  delete known.name;
  delete known.length;
  const join = (name) => (path === undefined ? name : `${path}.${name}`).toWellFormed();
  const label = () => `[${path ?? "tools"}: ${names(path).join(", ") || "a tool, which needs (args)"}]`;
  // Only a name that is not known yet gets as far as the prototype, so a loop pays for its path once.
  const get = (_, name) => {
    if (CONVERSIONS.has(name)) {
      return label;
    }
    if (typeof name !== "string" || name === "then") {
      return name === PATH || undefined;
    }
    const member = { value: atPath(join(name)), enumerable: true, configurable: true, writable: true };
    return Object.defineProperty(known, name, member)[name];
  };
  Object.setPrototypeOf(known, new Proxy({}, { get }));
  return new Proxy(known, {
    has: (_, name) => typeof name === "string" && (names(path).includes(name) || !describe(join(name))[1]),
    ownKeys: () => names(path),
    getOwnPropertyDescriptor: (_, name) => ({
      value: known[name],
      enumerable: true,
      configurable: true,
      writable: true,
    }),
  });
}

export const isToolPath = (value) => value[PATH] === true;

export const readResult = (json, attachments) =>
  attachments.length > 0 ? withAttachments(parse(json), attachments) : parse(json);

/** QuickJS gives such an error the stack of the place where it is next thrown. */
function errorWithoutStack() {
  const usual = Error.prepareStackTrace;
  Error.prepareStackTrace = () => undefined;
  const error = new Error();
  Error.prepareStackTrace = usual;
  return error;
}

export function callError(made, number, tool, [kind, message, fields, retryAfter]) {
  const error = made ?? errorWithoutStack();
  Object.assign(error, { message, kind, fields: fields.map(([pointer, message]) => ({ pointer, message })) });
  if (retryAfter !== undefined) {
    error.retry_after_ms = retryAfter;
  }
  failedCalls.set(error, { number, tool });
  return error;
}

globalThis.tools = atPath(undefined);

globalThis.search = (query, options) => {
  const most = options?.limit ?? query?.limit ?? (typeof options === "number" ? options : undefined);
  const found = parse(
    search(String(query?.query ?? query ?? "").toWellFormed(), most && Math.min(Math.max(most, 1), 1000)),
  );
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
