// The parts of the WIT that the SDK uses, as componentize-js binds them. An `err` is thrown as a `payload`.

declare module "toolcell:plugin/host@0.1.0" {
  export interface Output {
    value: string;
    attachments: { mediaType: string; data: Uint8Array }[];
  }

  export interface Failure {
    message: string;
    fields: { pointer: string; message: string }[];
    retryAfterMs: bigint | undefined;
  }

  export interface CallFailure {
    kind: string;
    failure: Failure;
  }

  /** A `result` that is inside another value, and so is not thrown. */
  export type Answer = { tag: "ok"; val: Output } | { tag: "err"; val: CallFailure };

  export interface Context {
    tenant(): string;
    environment(): string;
    user(): string | undefined;
    settings(): string;
    hasSecret(name: string): boolean;
    log(level: string, message: string): void;
    progress(done: number, total: number | undefined, message: string | undefined): void;
    call(tool: string, args: string): Output;
    start(tool: string, args: string): number | undefined;
    waitAny(calls: Uint32Array, timeoutMs: bigint | undefined): [number, Answer] | undefined;
    cancel(call: number): void;
  }
}

declare module "toolcell:plugin/databases@0.1.0" {
  export function query(database: string, request: string): string;
}

declare module "wasi:keyvalue/store@0.2.0-draft2" {
  export type StoreError = { tag: "no-such-store" | "access-denied" } | { tag: "other"; val: string };

  export interface Bucket extends Disposable {
    get(key: string): Uint8Array | undefined;
    set(key: string, value: Uint8Array): void;
    delete(key: string): void;
    listKeys(cursor: string | undefined): { keys: string[]; cursor: string | undefined };
  }

  export function open(identifier: string): Bucket;
}

declare module "wasi:keyvalue/atomics@0.2.0-draft2" {
  import type { Bucket, StoreError } from "wasi:keyvalue/store@0.2.0-draft2";

  export type CasError = { tag: "store-error"; val: StoreError } | { tag: "cas-failed"; val: Cas };

  export interface Cas extends Disposable {
    current(): Uint8Array | undefined;
  }

  export const Cas: { new: (bucket: Bucket, key: string) => Cas };

  export function swap(cas: Cas, value: Uint8Array): void;
}

declare module "wasi:cli/environment@0.2.0" {
  export function getEnvironment(): [string, string][];
}

/** What a plugin's bundle is given by the script around it. */
declare module "toolcell:instance" {
  export const variables: typeof import("../engine/variables.js").variables;
  export const checkRunning: typeof import("../engine/start.js").checkRunning;
  export const traceOf: typeof import("../engine/stack.js").traceOf;
}
