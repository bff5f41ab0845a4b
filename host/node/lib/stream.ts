// A model's response on its way through the stream guard.

import { refuseOthers } from "./errors.js";
import { perform } from "./inbox.js";
import type { Handle } from "./native.js";

/** A piece of a model's response. The manual's page on the guard says what each means. */
export type StreamEvent =
  | { type: "text" | "content" | "reasoning" | "hint"; text: string }
  | { type: "call"; index: number; id?: string | null; name: string; arguments: string }
  | { type: "call-start"; index: number; id?: string | null; name: string }
  | { type: "call-args"; index: number; fragment: string }
  | { type: "call-full-args"; index: number; arguments: string }
  | { type: "call-end"; index: number }
  | { type: "tokens"; ids: number[] }
  | { type: "cut-off" }
  | {
      type: "rejection";
      message: string;
      id: string | null;
      name: string | null;
      arguments: string | null;
      text: string | null;
    }
  | { type: "stop"; reason: string }
  | { type: "other"; event: unknown };

export interface GuardOptions {
  /** How the model writes calls, such as `hermes`. */
  format?: string | undefined;
  /** The tools that the model may call, if they are not the catalog's. */
  tools?: readonly object[] | undefined;
  user?: string | undefined;
  /** Further detectors, which follow the stream guard. */
  detectors?: readonly string[] | undefined;
  /** The guard's other options, under its own names, such as `max_calls`. */
  options?: Record<string, unknown> | undefined;
  signal?: AbortSignal | undefined;
}

/** Each step returns the events that can be released. Wait for one step before the next. */
export class GuardStream {
  readonly #handle: Handle;
  readonly #signal: AbortSignal | undefined;
  /** The first half of a character that the last chunk was cut in. */
  #halfCharacter = "";
  readonly #onAbort = () => void this.close();

  /** @internal */
  constructor(handle: Handle, signal: AbortSignal | undefined) {
    this.#handle = handle;
    this.#signal = signal;
    // A stream would otherwise keep its place among the tenant's until it is collected.
    signal?.addEventListener("abort", this.#onAbort);
  }

  /** Takes a chunk of the model's raw text. */
  feedText(chunk: string): Promise<StreamEvent[]> {
    const text = this.#halfCharacter + chunk;
    const whole = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
    this.#halfCharacter = text.slice(whole);
    return this.#step({ text: text.slice(0, whole) });
  }

  /** Takes events, such as the calls that a model server has parsed. */
  feed(events: readonly StreamEvent[]): Promise<StreamEvent[]> {
    return this.#step({ events });
  }

  /** Ends the response. Say `cutOff` if the model did not end it, so that no incomplete call is released. */
  async finish(options: { cutOff?: boolean | undefined } = {}): Promise<StreamEvent[]> {
    if (typeof options !== "object") {
      throw new TypeError("finish takes an object, such as { cutOff: true }");
    }
    const { cutOff = false, ...others } = options;
    refuseOthers(others);
    const events: StreamEvent[] = await this.#step({ finish: { cut_off: cutOff } });
    this.#signal?.removeEventListener("abort", this.#onAbort);
    return events;
  }

  /** Each detector's counters, once the stream has ended. */
  counters(): Promise<Record<string, Record<string, unknown>>> {
    return this.#step("counters");
  }

  /** Gives up a stream that has not finished. */
  async close(): Promise<void> {
    this.#signal?.removeEventListener("abort", this.#onAbort);
    await perform(this.#handle, '"close"', "");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #step<T>(step: unknown): Promise<T> {
    return JSON.parse(
      (await perform(this.#handle, JSON.stringify({ stream: step }), "", undefined, this.#signal)) as string,
    );
  }
}
