import type { Database } from "./database.js";
import type { Store } from "./store.js";

/** The severity of a log line. */
export type Level = "debug" | "info" | "warn" | "error";

/** Bytes that travel beside a result. */
export interface Attachment {
  mediaType: string;
  data: Uint8Array;
}

/** The call in progress. A tool gets it by taking a parameter of this type, which is no argument. */
export interface Context {
  /** The call's tenant. An instance serves one tenant and environment for its whole life. */
  readonly tenant: string;
  /** The tenant's environment, such as `staging`. */
  readonly environment: string;
  /** The `[config]` table of the plugin's sidecar. */
  readonly settings: Readonly<Record<string, unknown>>;
  /** The plugin's key-value store. The operator grants it with `keyvalue = true` under `[allow]`. */
  readonly store: Store;
  /** The client for one database. The operator grants it by this name, with `databases` under `[allow]`. */
  database(name: string): Database;
  /**
   * The end user that the call is for, if it has one. Each user has their own instances and key-value data,
   * unless the sidecar says `state = "tenant"`.
   */
  user(): string | undefined;
  /** Whether the operator has set this secret. A plugin never sees its value. */
  hasSecret(name: string): boolean;
  /** Writes a line to the host's log. */
  log(level: Level, message: string): void;
  /** Tells the caller how far the work is. `done` should rise from one report to the next. */
  progress(done: number, total?: number, message?: string): void;
  /** Sends bytes along with the result, such as an `image/png`. They count against the output limit. */
  attach(mediaType: string, data: Uint8Array | string): void;
  /**
   * Calls another tool of the scope by its catalog name, such as `crm__lookup`, or throws a `CallError`.
   * The operator grants that with `calls` under `[allow]`. Nothing checks that the result is a `T`.
   */
  call<T = unknown>(tool: string, args?: object): T;
  /**
   * Like `call`, but returns a promise at once, so that calls run side by side. Up to 16 run, and the others
   * wait for room. Aborting `signal` cancels the call, and rejects with the signal's reason.
   */
  start<T = unknown>(tool: string, args?: object, options?: { signal?: AbortSignal | undefined }): Promise<T>;
}

/** Copies the bytes, so that the tool may go on to change its own. */
export function attachment(mediaType: string, data: Uint8Array | string): Attachment {
  return {
    mediaType,
    data: typeof data === "string" ? new TextEncoder().encode(data) : new Uint8Array(data),
  };
}
