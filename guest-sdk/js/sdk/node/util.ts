// `node:util`. The package `util` formats values as a far older Node did, so that part comes from another.

import { isDeepStrictEqual } from "assert/build/internal/util/comparisons.js";
import { callbackify, debuglog, deprecate, inherits, promisify, types } from "util/util.js";
import { format, formatWithOptions, inspect, stripVTControlCharacters } from "./inspect.js";
import { setTimeout as sleep } from "./timers-promises.js";

Reflect.set(setTimeout, promisify.custom, sleep);

export {
  callbackify,
  debuglog,
  deprecate,
  format,
  formatWithOptions,
  inherits,
  inspect,
  isDeepStrictEqual,
  promisify,
  stripVTControlCharacters,
  types,
};
export const { TextDecoder, TextEncoder } = globalThis;
export default {
  ...{ callbackify, debuglog, deprecate, inherits, isDeepStrictEqual, promisify, types },
  ...{ format, formatWithOptions, inspect, stripVTControlCharacters, TextDecoder, TextEncoder },
};
