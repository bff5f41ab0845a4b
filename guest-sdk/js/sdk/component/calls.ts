// Calls of other tools that run side by side, which the engine's event loop knows nothing of.

import type { Answer, Context as HostContext } from "toolcell:plugin/host@0.1.0";
import { callErrorOf } from "./failure.js";
import { isFetching } from "./http/wait.js";

/** The longest that a plugin's timer is held up by a started call. */
const TURN_MILLISECONDS = 20n;

interface Call {
  tool: string;
  json: string;
  signal: AbortSignal | undefined;
  /** The host's number for the call, once it has started. */
  number?: number | undefined;
  abort(): void;
  settle(answer: Answer): void;
}

/** The started calls of one context. Those for which the host has no room wait here. */
export class CallQueue {
  readonly #host: () => HostContext;
  readonly #waiting = new Set<Call>();
  readonly #running = new Map<number, Call>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(host: () => HostContext) {
    this.#host = host;
  }

  /** Resolves to the call's result as JSON text. */
  start(tool: string, json: string, signal: AbortSignal | undefined): Promise<string> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw signal.reason;
      const call: Call = {
        tool,
        json,
        signal,
        abort: () => {
          // The room is filled at the next turn, or aborting many calls would start each of them first.
          if (call.number !== undefined) this.#host().cancel(call.number);
          this.#forget(call);
          reject(signal?.reason);
        },
        settle: ({ tag, val }) => (tag === "ok" ? resolve(val.value) : reject(callErrorOf(val))),
      };
      signal?.addEventListener("abort", call.abort);
      this.#waiting.add(call);
      this.#startWaiting();
      this.#schedule();
    });
  }

  /** The host cancels what is left. Those promises never settle, so no handler of theirs runs in a later call. */
  close(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    for (const call of [...this.#waiting, ...this.#running.values()]) this.#forget(call);
  }

  #forget(call: Call): void {
    call.signal?.removeEventListener("abort", call.abort);
    if (call.number === undefined) this.#waiting.delete(call);
    else this.#running.delete(call.number);
  }

  #startWaiting(): void {
    for (const call of this.#waiting) {
      call.number = this.#host().start(call.tool, call.json);
      if (call.number === undefined) return;
      this.#waiting.delete(call);
      this.#running.set(call.number, call);
    }
  }

  #schedule(): void {
    if (this.#waiting.size + this.#running.size > 0) this.#timer ??= setTimeout(() => this.#turn(), 0);
  }

  #turn(): void {
    this.#timer = undefined;
    this.#startWaiting();
    // A request blocks in its own turn. Blocking here too would delay each piece of its reply.
    for (let timeout = isFetching() ? 0n : TURN_MILLISECONDS; this.#running.size > 0; timeout = 0n) {
      const ended = this.#host().waitAny(Uint32Array.from(this.#running.keys()), timeout);
      const call = ended && this.#running.get(ended[0]);
      if (!call) break;
      this.#forget(call);
      call.settle(ended[1]);
    }
    this.#schedule();
  }
}
