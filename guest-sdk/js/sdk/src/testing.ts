// What a plugin's tests import as `toolcell/testing`.

import { type Attachment, attachment, type Context, type Level } from "./context.js";
import { Database } from "./database.js";
import { CallError, ToolError } from "./error.js";
import { parseJson, toJson } from "./json.js";
import { type Bucket, Store, storeDenied } from "./store.js";

/** What the operator has set up. Nothing is granted by default. */
export interface TestSetup {
  tenant?: string;
  environment?: string;
  /** The end user that the call is for. Without it, the call has none. */
  user?: string | undefined;
  settings?: Record<string, unknown>;
  /** The names of the secrets that are set. */
  secrets?: readonly string[];
  /** Stand-ins for the tools that may be called, by their catalog names. `start` awaits an async one. */
  tools?: Record<string, (args: never) => unknown>;
  /** Grants the store, with these entries in it. */
  store?: Record<string, unknown>;
  /** Stand-ins for the databases, by name. Each returns the rows, or the count of changed rows. */
  databases?: Record<string, (sql: string, params: never) => object[] | number>;
}

/** A context that keeps what the tool told it. */
export interface TestContext extends Context {
  readonly logs: { level: Level; message: string }[];
  readonly progressReports: { done: number; total: number | undefined; message: string | undefined }[];
  readonly attachments: Attachment[];
}

/** A context with which a test calls a tool as an ordinary function. */
export function testContext(setup: TestSetup = {}): TestContext {
  const store = setup.store && storeWith(setup.store);
  const tools = new Map(Object.entries(setup.tools ?? {}));

  function run(name: string, args: object): unknown {
    const tool = tools.get(name);
    if (!tool) throw new CallError("denied", `this plugin was not granted calls to '${name}'`);
    return tool(throughJson(args));
  }

  const context: TestContext = {
    tenant: setup.tenant ?? "default",
    environment: setup.environment ?? "default",
    settings: setup.settings ?? {},
    logs: [],
    progressReports: [],
    attachments: [],
    get store() {
      if (!store) throw storeDenied();
      return store;
    },
    database: (name) => databaseOf(name, setup),
    user: () => setup.user,
    hasSecret: (name) => setup.secrets?.includes(name) ?? false,
    log: (level, message) => void context.logs.push({ level, message }),
    progress: (done, total, message) => void context.progressReports.push({ done, total, message }),
    attach: (mediaType, data) => void context.attachments.push(attachment(mediaType, data)),
    call(name, args = {}) {
      try {
        return throughJson(run(name, args));
      } catch (error) {
        throw asCallerSees(error);
      }
    },
    start<T>(name: string, args = {}, { signal }: { signal?: AbortSignal | undefined } = {}) {
      const answer = new Promise<T>((resolve, reject) => {
        signal?.throwIfAborted();
        signal?.addEventListener("abort", () => reject(signal.reason));
        new Promise((ran) => ran(run(name, args)))
          .then((result) => resolve(throughJson<T>(result)))
          .catch((error) => reject(asCallerSees(error)));
      });
      // Node would fail the test on a rejection that is awaited late or never, which a component allows.
      answer.catch(() => {});
      return answer;
    },
  };
  return context;
}

function asCallerSees(error: unknown): unknown {
  if (!(error instanceof ToolError) || error instanceof CallError) return error;
  const kind = Object.keys(error.fields).length > 0 ? "invalid_arguments" : "tool";
  return new CallError(kind, error.message, error);
}

function throughJson<T>(value: unknown): T {
  return parseJson(toJson(value));
}

function databaseOf(name: string, { databases = {} }: TestSetup): Database {
  return new Database((sql, params, maxRows) => {
    const answer = Object.hasOwn(databases, name) ? databases[name]?.(sql, params as never) : undefined;
    if (answer === undefined)
      throw new CallError("denied", `this plugin was not granted the database '${name}'`);
    if (typeof answer === "number") return { columns: [], rows: [], affected: answer, truncated: false };
    const columns = Object.keys(answer[0] ?? {}).map((column) => ({ name: column, type: "", kind: "json" }));
    const rows = answer.slice(0, maxRows);
    return { columns, rows, affected: 0, truncated: rows.length < answer.length };
  });
}

function storeWith(entries: Record<string, unknown>): Store {
  const values = new Map<string, Uint8Array>();
  const bucket: Bucket = {
    get: (key) => values.get(key),
    set: (key, value) => void values.set(key, value),
    delete: (key) => void values.delete(key),
    keysAfter: () => ({ keys: [...values.keys()].sort(byBytes) }),
    swap(key, change) {
      values.set(key, change(values.get(key)));
      return true;
    },
  };
  const store = new Store(bucket);
  for (const [key, value] of Object.entries(entries)) store.set(key, value);
  return store;
}

function byBytes(left: string, right: string): number {
  return Buffer.compare(Buffer.from(left), Buffer.from(right));
}
