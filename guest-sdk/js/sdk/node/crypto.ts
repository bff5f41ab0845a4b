// `node:crypto`: hashes and random values. Ciphers and signatures are absent.

import * as hashes from "./hashes.js";
import * as random from "./random.js";

/** Gives a function Node's second form, whose last argument is a callback. */
function withCallback<Args extends unknown[]>(work: (...args: Args) => unknown) {
  return (...args: unknown[]): unknown => {
    const callback = args.at(-1);
    if (typeof callback !== "function") return work(...(args as Args));
    const result = work(...(args.slice(0, -1) as Args));
    return queueMicrotask(() => callback(null, result));
  };
}

export const { createHash, createHmac, getHashes, hash, hkdfSync, pbkdf2Sync, scryptSync } = hashes;
export const { getRandomValues, randomFillSync, randomUUID } = random;
export const hkdf = withCallback(hkdfSync);
export const pbkdf2 = withCallback(pbkdf2Sync);
export const scrypt = withCallback(scryptSync);
export const randomBytes = withCallback(random.randomBytes);
export const randomFill = withCallback(randomFillSync);
export const randomInt = withCallback(random.randomInt);
export const webcrypto = crypto;
export const { subtle } = crypto;

export function timingSafeEqual(first: ArrayBufferView, second: ArrayBufferView): boolean {
  const [left, right] = [hashes.bytesOf(first), hashes.bytesOf(second)];
  if (left.length !== right.length) throw new RangeError("Input buffers must have the same byte length");
  return left.reduce((difference, byte, index) => difference | (byte ^ (right[index] ?? 0)), 0) === 0;
}

export default {
  ...{ createHash, createHmac, getHashes, hash, hkdf, hkdfSync, pbkdf2, pbkdf2Sync, scrypt, scryptSync },
  ...{ getRandomValues, randomBytes, randomFill, randomFillSync, randomInt, randomUUID },
  ...{ subtle, timingSafeEqual, webcrypto },
};
