// The store's calls to `wasi:keyvalue`. Handles are dropped at once, since the host counts them.

import { Cas, type CasError, swap } from "wasi:keyvalue/atomics@0.2.0-draft2";
import { type Bucket as HostBucket, open, type StoreError } from "wasi:keyvalue/store@0.2.0-draft2";
import { ToolError } from "../src/error.js";
import { type Bucket, storeDenied } from "../src/store.js";
import { payloadOf } from "./failure.js";

export const bucket: Bucket = {
  get: (key) => withBucket((opened) => opened.get(key)),
  set: (key, value) => withBucket((opened) => opened.set(key, value)),
  delete: (key) => withBucket((opened) => opened.delete(key)),
  keysAfter: (cursor) => withBucket((opened) => opened.listKeys(cursor)),
  swap(key, change) {
    const cas = withBucket((opened) => Cas.new(opened, key));
    let value: Uint8Array;
    try {
      value = change(cas.current());
    } catch (error) {
      cas[Symbol.dispose]();
      throw error;
    }
    return trySwap(cas, value);
  },
};

/** Consumes `cas`. Returns false if the value has changed meanwhile. */
function trySwap(cas: Cas, value: Uint8Array): boolean {
  try {
    swap(cas, value);
    return true;
  } catch (thrown) {
    const error = payloadOf<CasError>(thrown);
    if (error.tag === "store-error") throw explain(error.val);
    error.val[Symbol.dispose]();
    return false;
  }
}

function withBucket<T>(use: (opened: HostBucket) => T): T {
  try {
    using opened = open("default");
    return use(opened);
  } catch (thrown) {
    throw explain(payloadOf(thrown));
  }
}

function explain(error: StoreError): ToolError {
  if (error.tag === "other") return new ToolError(error.val);
  if (error.tag === "access-denied") return storeDenied();
  return new ToolError("this host has no key-value store; its operator must add one");
}
