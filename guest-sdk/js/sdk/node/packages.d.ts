// The polyfills have no types of their own, and follow Node's.

declare module "buffer/index.js" {
  export { Buffer, INSPECT_MAX_BYTES, kMaxLength } from "node:buffer";
}

declare module "util/util.js" {
  export { callbackify, debuglog, deprecate, inherits, promisify, types } from "node:util";
}

declare module "assert/build/internal/util/comparisons.js" {
  export { isDeepStrictEqual } from "node:util";
}

declare module "path-browserify" {
  export { default } from "node:path";
}
