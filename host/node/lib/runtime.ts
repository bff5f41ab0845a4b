// A runtime, and its scopes.

import { Calls } from "./calls.js";
import { Catalog } from "./catalog.js";
import { type Approver, describe, type Functions, type Hook, type Tool } from "./functions.js";
import { perform, query } from "./inbox.js";
import { type Json, stringify } from "./json.js";
import { command, type Handle } from "./native.js";

export interface OpenOptions {
  /** The plugin folder. */
  plugins?: string | undefined;
  /** Whether the folder and the stored plugins are reloaded when they change. */
  watch?: boolean | undefined;
  /** `postgres://USER:PASSWORD@HOST/NAME` or `sqlite:PATH`. */
  database?: string | undefined;
  /** The folder of the key that encrypts stored secrets, and without `database` of a SQLite database. */
  data?: string | undefined;
  /** A `toolcell.toml`, with limits, quotas and required signatures. */
  config?: string | undefined;
  /** Where compiled code is kept. */
  cache?: string | undefined;
  /** Your own functions. */
  tools?: readonly Tool[] | undefined;
  hook?: Hook | undefined;
  approver?: Approver | undefined;
}

interface Abortable {
  signal?: AbortSignal | undefined;
}

/** The plugins, the sandbox and every scope's catalog. Open one for a process. */
export class Runtime {
  readonly #handle: Handle;
  readonly #functions: Functions | undefined;

  private constructor(handle: Handle, functions: Functions | undefined) {
    this.#handle = handle;
    this.#functions = functions;
  }

  /** Starts a runtime. It does not wait for plugins to compile, but the first call of one does. */
  static async open({ tools = [], hook, approver, ...options }: OpenOptions = {}): Promise<Runtime> {
    const request = {
      options,
      tools: tools.map(describe),
      hook: Boolean(hook),
      approver: Boolean(approver),
      command,
    };
    const functions =
      tools.length > 0 || hook || approver ? { tools: [...tools], hook, approver } : undefined;
    return new Runtime((await perform(undefined, stringify(request), "")) as Handle, functions);
  }

  /** One environment of one tenant. No two scopes share an instance. */
  scope(tenant: string, env: string): Scope {
    return new Scope(query(this.#handle, { scope: [tenant, env] }) as Handle, this.#functions);
  }

  /** Cancels the calls in flight, ends upstream servers, and writes the last audit records. */
  async close(): Promise<void> {
    await perform(this.#handle, '"close"', "");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** One environment of one tenant. Each call goes to its current catalog. */
export class Scope extends Calls {
  /** The scope's tools as they are now. */
  async catalog({ signal }: Abortable = {}): Promise<Catalog> {
    return new Catalog(
      (await perform(this.handle, '"catalog"', "", undefined, signal)) as Handle,
      this.functions,
    );
  }

  /** Waits for a catalog that is newer than `seen`. It may have the same tools. */
  async catalogAfter(seen: Catalog, { signal }: Abortable = {}): Promise<Catalog> {
    await perform(seen.handle, '"replacement"', "", undefined, signal);
    return this.catalog({ signal });
  }

  /** Reads the scope's plugins again, and returns a report of what loaded. */
  async reload({
    signal,
  }: Abortable = {}): Promise<{ ok: boolean; tools: string[]; text: string; [member: string]: Json }> {
    return JSON.parse((await perform(this.handle, '"reload"', "", undefined, signal)) as string);
  }
}
