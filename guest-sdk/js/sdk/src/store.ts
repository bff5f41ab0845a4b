import { CallError, ToolError } from "./error.js";

const MAX_KEY = 512;
const MAX_VALUE = 1 << 20;
/** An attempt fails only because another call's succeeded, so this many calls can change a key at once. */
const MAX_ATTEMPTS = 1000;

/** The byte storage behind a `Store`: the host's, or a test's. */
export interface Bucket {
  get(key: string): Uint8Array | undefined;
  set(key: string, value: Uint8Array): void;
  delete(key: string): void;
  keysAfter(cursor: string | undefined): { keys: string[]; cursor?: string | undefined };
  /** Applies `change`. Returns false, and writes nothing, if the value changed while `change` ran. */
  swap(key: string, change: (current: Uint8Array | undefined) => Uint8Array): boolean;
}

/**
 * A plugin's persistent key-value store, separate for each tenant, environment and user.
 * A tenant's users share it if the sidecar says `state = "tenant"`.
 * A key has 1 to 512 bytes. A value is kept as JSON, of up to 1 MiB.
 */
export class Store {
  readonly #bucket: Bucket;

  constructor(bucket: Bucket) {
    this.#bucket = bucket;
  }

  /** The value of a key, if it has one. Nothing checks that it is a `T`. */
  get<T = unknown>(key: string): T | undefined {
    return decode(this.#bucket.get(checked(key)));
  }

  /** Sets the value of a key, in place of any that it had. */
  set(key: string, value: unknown): void {
    this.#bucket.set(checked(key), encode(key, value));
  }

  /** Removes a key. It is no error if there is none. */
  delete(key: string): void {
    this.#bucket.delete(checked(key));
  }

  /** The keys in the order of their bytes. They are fetched a page at a time, as they are needed. */
  *keys(): Generator<string, void> {
    let cursor: string | undefined;
    do {
      const page = this.#bucket.keysAfter(cursor);
      yield* page.keys;
      cursor = page.cursor;
    } while (cursor !== undefined);
  }

  /**
   * Changes a value so that no parallel call's change is lost, and returns the new value. `change` runs again
   * if another call came between, so it should have no other effect. If it throws, nothing is written.
   */
  update<T>(key: string, change: (current: T | undefined) => T): T {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      let changed!: T;
      const isWritten = this.#bucket.swap(checked(key), (current) => {
        changed = change(decode(current));
        return encode(key, changed);
      });
      if (isWritten) return changed;
    }
    const message = `other calls keep changing '${key}', so this change was not made; try again`;
    throw new ToolError(message, { retryAfterMs: 100 });
  }
}

export function storeDenied(): CallError {
  return new CallError("denied", "this plugin was not granted the key-value store");
}

function checked(key: string): string {
  const { length } = new TextEncoder().encode(key);
  if (length >= 1 && length <= MAX_KEY) return key;
  throw new ToolError(`a key must have 1 to ${MAX_KEY} bytes, and this one has ${length}`);
}

function encode(key: string, value: unknown): Uint8Array {
  // A promise would be kept as `{}`.
  const json = value instanceof Promise ? undefined : JSON.stringify(value);
  if (json === undefined) throw new ToolError(`the value for '${key}' is not JSON: it is ${String(value)}`);
  const bytes = new TextEncoder().encode(json);
  if (bytes.length <= MAX_VALUE) return bytes;
  throw new ToolError(`the value for '${key}' has ${bytes.length} bytes, and the limit is 1 MiB; split it`);
}

function decode<T>(bytes: Uint8Array | undefined): T | undefined {
  return bytes && JSON.parse(new TextDecoder().decode(bytes));
}
