// `console`, whose lines become the script's `logs`.

import { write } from "./json.js";

const { print } = globalThis.native;
/** The host keeps less of a line, and need not be handed the rest. */
const MAX_LINE = 1 << 20;
const PLACEHOLDER = /%[sdifoOj%]/g;

/** Returns any value as text: a string as it is, and an object as JSON. */
export function show(value) {
  if (typeof value === "function") {
    return `[function ${value.name}]`;
  }
  if (typeof value !== "object" || value instanceof Error) {
    return String(value);
  }
  try {
    return write(value, (attachment) => ({ ...attachment }));
  } catch (error) {
    return value instanceof Promise ? "[a promise, which needs `await`]" : `[an object: ${error.message}]`;
  }
}

let lines = 0;

export const hasLogged = () => lines > 0;

export function log(prefix, ...values) {
  lines += 1;
  if (values.length > 1 && typeof values[0] === "string") {
    const fill = (mark) => (mark === "%%" ? "%" : values.length > 0 ? show(values.shift()) : mark);
    values.unshift(values.shift().replace(PLACEHOLDER, fill));
  }
  print((prefix + values.map(show).join(" ")).slice(0, MAX_LINE).toWellFormed());
}

const timers = new Map();
const counts = new Map();
const console = {
  warn: (...values) => log("[warn] ", ...values),
  error: (...values) => log("[error] ", ...values),
  assert: (isTrue, ...values) => isTrue || log("[error] Assertion failed: ", ...values),
  dir: (value) => log("", value),
  time: (label = "default") => void timers.set(label, Date.now()),
  timeEnd: (label = "default") => log("", `${label}: ${Date.now() - timers.get(label)} ms`),
  count: (label = "default") =>
    log("", `${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  groupEnd() {},
};
for (const name of ["log", "info", "debug", "trace", "table", "group"]) {
  console[name] = (...values) => log("", ...values);
}
globalThis.console = console;
