// `process.env`. It is empty during the build, which notes the variables that top-level code asks for.

import { getEnvironment } from "wasi:cli/environment@0.2.0";

const values: Record<string, string> = {};
/** The names that top-level code has asked for. */
export const asked = new Set<string>();
let wasListed = false;
let state: "building" | "unread" | "read" = "building";

export const variables = new Proxy(values, {
  get: (_, name) => Reflect.get(valuesFor(name), name),
  has: (_, name) => name in valuesFor(name),
  getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(valuesFor(name), name),
  deleteProperty: (_, name) => Reflect.deleteProperty(valuesFor(name), name),
  set(_, name, value) {
    if (name === "TZ" && value !== "UTC")
      throw new Error("a plugin's time zone is UTC. Use the option timeZone");
    return Reflect.set(valuesFor(name), name, String(value));
  },
  ownKeys() {
    wasListed = true;
    return Reflect.ownKeys(valuesFor());
  },
});

function valuesFor(name?: string | symbol): Record<string, string> {
  if (state === "building" && typeof name === "string") asked.add(name);
  if (state === "unread") {
    state = "read";
    Object.assign(values, Object.fromEntries(getEnvironment()));
  }
  return values;
}

/** Ends the build. Returns whether this instance has a variable that top-level code did not find. */
export function openVariables(): boolean {
  state = "unread";
  return (wasListed || asked.size > 0) && getEnvironment().some(([name]) => wasListed || asked.has(name));
}

/** Forgets what top-level code has set during the build. */
export function resetVariables(): void {
  for (const name of Object.keys(values)) delete values[name];
}
