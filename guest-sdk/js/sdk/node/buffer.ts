// `node:buffer`. The polyfill lacks the encoding `base64url`, which is added here.

import * as polyfill from "buffer/index.js";

// These are no plain re-exports, which esbuild leaves undefined when it puts one in the place of `globalThis.Buffer`.
export const { Buffer, INSPECT_MAX_BYTES, kMaxLength } = polyfill;
export type Buffer = polyfill.Buffer;

const isUrlSafe = (encoding: unknown) =>
  typeof encoding === "string" && encoding.toLowerCase() === "base64url";

/** Makes a method read `base64url`, as its decoder for `base64` does already. The first argument is the text. */
function readUrlSafe(owner: object, name: string): void {
  const method = Reflect.get(owner, name);
  Reflect.set(owner, name, function (this: unknown, text: unknown, ...rest: unknown[]) {
    return method.call(this, text, ...rest.map((it) => (isUrlSafe(it) ? "base64" : it)));
  });
}

for (const name of ["from", "byteLength"]) readUrlSafe(Buffer, name);
for (const name of ["write", "fill", "indexOf", "lastIndexOf"]) readUrlSafe(Buffer.prototype, name);

const { isEncoding } = Buffer;
Buffer.isEncoding = (name): name is BufferEncoding => isUrlSafe(name) || isEncoding(name);

const decode = Buffer.prototype.toString;
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
Buffer.prototype.toString = function (this: Buffer, encoding?: string, start?: number, end?: number): string {
  // The engine's decoder is far faster than the polyfill's.
  if ([undefined, "utf8", "utf-8"].includes(encoding) && !start && end === undefined)
    return utf8.decode(this);
  if (!isUrlSafe(encoding)) return decode.call(this, encoding, start, end);
  return decode.call(this, "base64", start, end).replaceAll("+", "-").replaceAll("/", "_").replace(/=+$/, "");
};

export const { atob, btoa, Blob, File } = globalThis;
export const constants = { MAX_LENGTH: kMaxLength, MAX_STRING_LENGTH: 2 ** 29 - 24 };
export default { Buffer, INSPECT_MAX_BYTES, kMaxLength, atob, btoa, Blob, File, constants };
