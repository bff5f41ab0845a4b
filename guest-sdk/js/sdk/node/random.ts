// The random values of `node:crypto`, from the web's `crypto`.

import { Buffer } from "./buffer.js";
import { bytesOf } from "./hashes.js";

/** The most that `getRandomValues` fills at once. */
const PIECE = 65_536;
const INTEGER_BYTES = 6;
const INTEGERS = 2 ** (8 * INTEGER_BYTES);

export const randomUUID = () => crypto.randomUUID();
export const getRandomValues = (array: Uint8Array<ArrayBuffer>) => crypto.getRandomValues(array);

export function randomFillSync<T extends ArrayBuffer | ArrayBufferView>(
  target: T,
  offset = 0,
  size?: number,
): T {
  const unit = Reflect.get(target, "BYTES_PER_ELEMENT") ?? 1;
  const end = size === undefined ? undefined : (offset + size) * Number(unit);
  const bytes = bytesOf(target).subarray(offset * Number(unit), end) as Uint8Array<ArrayBuffer>;
  for (let start = 0; start < bytes.length; start += PIECE)
    getRandomValues(bytes.subarray(start, start + PIECE));
  return target;
}

export function randomBytes(size: number): Buffer {
  return randomFillSync(Buffer.alloc(size));
}

export function randomInt(first: number, second?: number): number {
  const [min, max] = second === undefined ? [0, first] : [first, second];
  const range = max - min;
  if (![min, max].every(Number.isSafeInteger) || range < 1 || range >= INTEGERS) {
    throw new RangeError("randomInt needs integers, with max above min by less than 2^48");
  }
  for (;;) {
    const drawn = randomBytes(INTEGER_BYTES).readUIntBE(0, INTEGER_BYTES);
    // The highest values would make some results more likely than others.
    if (drawn < INTEGERS - (INTEGERS % range)) return min + (drawn % range);
  }
}
