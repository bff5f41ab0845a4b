// A default may be a function, such as `() => crypto.randomUUID()`. Schemas are described during the build, which has
// no random numbers, and whose time is not that of a call.

import { toJson } from "../../../src/json.js";
import type { Schema } from "../schema.js";

let uses = 0;

/** Runs `work` with stand-ins for the sources of random numbers and of the time, which count their uses. */
export function withStandIns<T>(work: () => T): T {
  const counted =
    <Arguments extends unknown[], Result>(answer: (...args: Arguments) => Result) =>
    (...args: Arguments) => {
      uses++;
      return answer(...args);
    };
  const construct = (target: DateConstructor, args: unknown[]) =>
    args.length > 0 ? Reflect.construct(target, args) : counted(() => new target())();
  const standIns: [object, string, unknown][] = [
    [Math, "random", counted(() => 0.5)],
    [crypto, "randomUUID", counted(() => "00000000-0000-4000-8000-000000000000")],
    [crypto, "getRandomValues", counted((array: unknown) => array)],
    [Date, "now", counted(Date.now)],
    [globalThis, "Date", new Proxy(Date, { construct })],
  ];
  const originals = standIns.map(([owner, name]) => Reflect.get(owner, name));
  for (const [owner, name, standIn] of standIns) Reflect.set(owner, name, standIn);
  try {
    return work();
  } finally {
    for (const [at, [owner, name]] of standIns.entries()) Reflect.set(owner, name, originals[at]);
  }
}

/** The `default` keyword, if `make` gives JSON that is the same for each call. It must run `withStandIns`. */
export function defaultOf(make: () => unknown): Schema {
  const before = uses;
  try {
    const value = make();
    const json = toJson(value);
    const copy = JSON.parse(json);
    return uses === before && value !== undefined && toJson(copy) === json ? { default: copy } : {};
  } catch {
    return {};
  }
}
