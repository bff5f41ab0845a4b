// A default may be a function, such as `() => new Date()`. Its value is listed only if each call would get the same.

import { toJson } from "../../../src/json.js";
import type { Schema } from "../schema.js";

/** The `default` keyword, if `make` gives JSON without the help of the time or of random numbers. */
export function defaultOf(make: () => unknown): Schema {
  try {
    const { value, varies } = watch(make);
    const json = toJson(value);
    const copy = JSON.parse(json);
    const isSteady = !varies && value !== undefined && toJson(make()) === json;
    return isSteady && toJson(copy) === json ? { default: copy } : {};
  } catch {
    return {};
  }
}

/** Tells whether `make` used a source that two calls in a row may find unchanged during the build. */
function watch(make: () => unknown): { value: unknown; varies: boolean } {
  let varies = false;
  const [{ now }, { randomUUID }, date] = [Date, crypto, Date];
  const noticing: ProxyHandler<(...args: never[]) => unknown> = {
    apply(target, self, args) {
      varies = true;
      return Reflect.apply(target, self, args);
    },
  };
  const construct = (target: DateConstructor, args: unknown[]) => {
    varies ||= args.length === 0;
    return Reflect.construct(target, args);
  };
  Object.assign(date, { now: new Proxy(now, noticing) });
  Object.assign(crypto, { randomUUID: new Proxy(randomUUID, noticing) });
  globalThis.Date = new Proxy(date, { construct });
  try {
    return { value: make(), varies };
  } finally {
    globalThis.Date = Object.assign(date, { now });
    Reflect.deleteProperty(crypto, "randomUUID");
  }
}
