// The calls that a scope and a catalog both take.

import { refuseOthers, ToolError } from "./errors.js";
import { type Approver, type Functions, seconds } from "./functions.js";
import { perform } from "./inbox.js";
import { type Arguments, argumentsText, type Json, parse, stringify } from "./json.js";
import type { Handle } from "./native.js";
import { type GuardOptions, GuardStream } from "./stream.js";

export interface CallOptions {
  /** The end user, who gets their own instances, sessions and key-value data. */
  user?: string | undefined;
  session?: string | undefined;
  /** Your id for the call, in place of a random one. */
  callId?: string | undefined;
  traceparent?: string | undefined;
  /** This, `fuel` and `memory` replace the tool's limits, up to the ceilings. */
  timeoutMs?: number | undefined;
  fuel?: number | bigint | undefined;
  /** In bytes. */
  memory?: number | undefined;
  /** Is asked before the runtime's approver. */
  approver?: Approver | undefined;
  /** Who has already approved this call. That does not cover the calls that the tool makes. */
  approvedBy?: string | undefined;
  /** Stops the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** A result, with all that came beside it. */
export interface Output<T = Json> {
  value: T;
  attachments: { mediaType: string; data: Uint8Array }[];
  callId: string;
  usage: { fuel: number; milliseconds: number; peakMemory: number };
}

export abstract class Calls {
  /** @internal */
  readonly handle: Handle;
  /** @internal */
  readonly functions: Functions | undefined;

  /** @internal */
  constructor(handle: Handle, functions: Functions | undefined) {
    this.handle = handle;
    this.functions = functions;
  }

  /** Returns a tool's result, or rejects with a `ToolError`. */
  async call<T = Json>(
    plugin: string,
    operation: string,
    args?: Arguments,
    options?: CallOptions,
  ): Promise<T> {
    return parse(await this.send({ id: [plugin, operation] }, args, options));
  }

  /** Like `call`, with the result's attachments, usage and id. */
  async callDetailed<T = Json>(
    plugin: string,
    operation: string,
    args?: Arguments,
    options?: CallOptions,
  ): Promise<Output<T>> {
    const { json, attachments, call_id, usage } = JSON.parse(
      await this.send({ id: [plugin, operation] }, args, options, true),
    );
    return {
      value: parse(json),
      attachments: attachments.map((it: { media_type: string; data: string }) => ({
        mediaType: it.media_type,
        data: Buffer.from(it.data, "base64"),
      })),
      callId: call_id,
      usage: { fuel: usage.fuel, milliseconds: usage.seconds * 1000, peakMemory: usage.peak_memory },
    };
  }

  /** Answers a model's tool call, whatever happens: with the result, or with `{error, kind}`. */
  async dispatch(name: string, args?: unknown, options?: CallOptions): Promise<Json> {
    return this.send(byName(name), args, options).then(parse).catch(forModel);
  }

  /** Like `dispatch`, as the JSON text that goes back to a model. */
  async dispatchText(name: string, args?: unknown, options?: CallOptions): Promise<string> {
    return this.send(byName(name), args, options).catch((error) => JSON.stringify(forModel(error)));
  }

  /** Runs a script that may call the tools, or rejects with a `ToolError`. */
  async runCode<T = Json>(
    code: string,
    options?: CallOptions,
  ): Promise<{ result: T; logs: Json[]; calls: Json[] }> {
    return parse(await this.send("script", { code }, options));
  }

  /** Opens a stream for one response of a model. */
  async guard({ signal, ...options }: GuardOptions = {}): Promise<GuardStream> {
    return new GuardStream(
      (await perform(this.handle, stringify({ guard: options }), "", undefined, signal)) as Handle,
      signal,
    );
  }

  /** @internal */
  async send(
    tool: unknown,
    args: unknown,
    given: CallOptions | undefined,
    detailed = false,
  ): Promise<string> {
    const {
      user,
      session,
      callId,
      traceparent,
      timeoutMs,
      fuel,
      memory,
      approver,
      approvedBy,
      signal,
      ...others
    } = given ?? {};
    refuseOthers(others);
    const options = given && {
      user,
      session,
      call_id: callId,
      traceparent,
      timeout: seconds(timeoutMs),
      fuel,
      memory,
      approver: approver && true,
      approved_by: approvedBy,
    };
    const functions = approver
      ? { tools: [], hook: undefined, approver: undefined, ...this.functions, own_approver: approver }
      : this.functions;
    return (await perform(
      this.handle,
      stringify({ call: { tool, options, detailed } }),
      argumentsText(args),
      functions,
      signal,
    )) as string;
  }
}

/** Names a tool as a model did. A lone surrogate in the name makes it unknown, and not the request invalid. */
export function byName(name: string): object {
  return { name: name.replace(/\p{Surrogate}/gu, "?") };
}

function forModel(error: unknown): object {
  if (error instanceof ToolError) {
    return error.toJSON();
  }
  throw error;
}
