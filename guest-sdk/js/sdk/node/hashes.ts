// The hashes of `node:crypto`, and the keys that are derived with them.

import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { md5, ripemd160, sha1 } from "@noble/hashes/legacy.js";
import { pbkdf2 } from "@noble/hashes/pbkdf2.js";
import { scrypt } from "@noble/hashes/scrypt.js";
import { sha224, sha256, sha384, sha512, sha512_256 } from "@noble/hashes/sha2.js";
import { sha3_224, sha3_256, sha3_384, sha3_512 } from "@noble/hashes/sha3.js";
import type { CHash } from "@noble/hashes/utils.js";
import { Buffer } from "./buffer.js";

export type Data = string | ArrayBuffer | ArrayBufferView;

interface State {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
  clone(): State;
}

const ALGORITHMS = new Map<string, CHash>([
  ...Object.entries({ md5, ripemd160, sha1, sha224, sha256, sha384, sha512 }),
  ["sha512-256", sha512_256],
  ["sha3-224", sha3_224],
  ["sha3-256", sha3_256],
  ["sha3-384", sha3_384],
  ["sha3-512", sha3_512],
]);

class Hash {
  constructor(private readonly state: State) {}

  update(data: Data, encoding?: BufferEncoding): this {
    this.state.update(bytesOf(data, encoding));
    return this;
  }

  digest(encoding?: BufferEncoding | "buffer"): Buffer | string {
    const digest = Buffer.from(this.state.digest());
    return encoding && encoding !== "buffer" ? digest.toString(encoding) : digest;
  }

  copy(): Hash {
    return new Hash(this.state.clone());
  }
}

export function bytesOf(data: Data, encoding?: BufferEncoding): Uint8Array {
  if (typeof data === "string")
    return encoding ? Buffer.from(data, encoding) : new TextEncoder().encode(data);
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new TypeError(`expected a string or bytes, and got ${typeof data}`);
}

function algorithmOf(name: string): CHash {
  const algorithm = ALGORITHMS.get(name.toLowerCase().replace(/^(rsa-)?sha-?/, "sha"));
  if (!algorithm) throw new Error(`a plugin has no hash '${name}'. It has ${getHashes().join(", ")}`);
  return algorithm;
}

export function getHashes(): string[] {
  return [...ALGORITHMS.keys()];
}

export function createHash(algorithm: string): Hash {
  return new Hash(algorithmOf(algorithm).create());
}

export function createHmac(algorithm: string, key: Data): Hash {
  return new Hash(hmac.create(algorithmOf(algorithm), bytesOf(key)));
}

export function hash(
  algorithm: string,
  data: Data,
  encoding: BufferEncoding | "buffer" = "hex",
): Buffer | string {
  return createHash(algorithm).update(data).digest(encoding);
}

export function pbkdf2Sync(password: Data, salt: Data, c: number, dkLen: number, algorithm: string): Buffer {
  return Buffer.from(pbkdf2(algorithmOf(algorithm), bytesOf(password), bytesOf(salt), { c, dkLen }));
}

export function hkdfSync(
  algorithm: string,
  key: Data,
  salt: Data,
  info: Data,
  length: number,
): ArrayBufferLike {
  return hkdf(algorithmOf(algorithm), bytesOf(key), bytesOf(salt), bytesOf(info), length).slice().buffer;
}

export function scryptSync(
  password: Data,
  salt: Data,
  dkLen: number,
  options: Record<string, number> = {},
): Buffer {
  const {
    cost = 16384,
    blockSize = 8,
    parallelization = 1,
    N = cost,
    r = blockSize,
    p = parallelization,
  } = options;
  return Buffer.from(scrypt(bytesOf(password), bytesOf(salt), { N, r, p, dkLen }));
}
