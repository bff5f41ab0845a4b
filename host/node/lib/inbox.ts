// Starts requests on the runtime's threads, and brings their events to this thread's event loop.

import { AsyncResource } from "node:async_hooks";
import { setInterval } from "node:timers";
import { ToolError } from "./errors.js";
import { type Functions, respond } from "./functions.js";
import { addon, type Body, type Handle } from "./native.js";

interface Operation {
  resolve(body: Body): void;
  reject(reason: unknown): void;
  functions: Functions | undefined;
  /** The caller's `AsyncLocalStorage`, in which its functions run. */
  context: AsyncResource | undefined;
  signal: AbortSignal | undefined;
  /** The last exception of a function, which the operation's error is chained to. */
  failure?: ErrorOptions;
}

const inbox = addon.newInbox(deliver);
const operations = new Map<number, Operation>();
const questions = new Map<number, AbortController>();
// One listener serves all of a signal's operations, since adding each further one takes longer than the last.
const bySignal = new WeakMap<AbortSignal, Set<number>>();
// Only this timer keeps the process alive, and only until every operation and question has ended.
const keepAlive = setInterval(() => {}, 2 ** 30).unref();
let lastId = 0;

export function perform(
  handle: Handle | undefined,
  request: string,
  args: string,
  functions?: Functions,
  signal?: AbortSignal,
): Promise<Body> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    lastId = (lastId + 1) >>> 0;
    asTypeError(() => addon.start(inbox, lastId, handle, request, args));
    const context = functions && new AsyncResource("toolcell");
    if (signal) {
      bySignal.set(signal, (bySignal.get(signal) ?? new Set<number>()).add(lastId));
      signal.addEventListener("abort", abort);
    }
    operations.set(lastId, { resolve, reject, functions, context, signal });
    keepAlive.ref();
  });
}

/** Answers a request that needs no waiting. */
export function query(handle: Handle, request: object): Body {
  const [kind, , , body] = asTypeError(() => addon.query(handle, JSON.stringify(request)));
  if (kind === "error") {
    throw ToolError.of(body as string);
  }
  return body;
}

/** The addon throws only for a mistake in the program. */
function asTypeError<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new TypeError((error as Error).message);
  }
}

function abort(this: AbortSignal): void {
  for (const id of bySignal.get(this) ?? []) {
    addon.cancel(inbox, id);
    end(id)?.reject(this.reason);
  }
}

function end(id: number): Operation | undefined {
  const operation = operations.get(id);
  operations.delete(id);
  const ids = operation?.signal && bySignal.get(operation.signal);
  // Node keeps some signals alive for as long as they have a listener.
  if (ids?.delete(id) && ids.size === 0) {
    operation?.signal?.removeEventListener("abort", abort);
  }
  letExit();
  return operation;
}

function letExit(): void {
  if (operations.size === 0 && questions.size === 0) {
    keepAlive.unref();
  }
}

function deliver(): void {
  for (const [kind, id, number, body] of addon.take(inbox)) {
    if (kind === "result") {
      end(id)?.resolve(body);
    } else if (kind === "error") {
      const operation = end(id);
      operation?.reject(ToolError.of(body as string, operation.failure));
    } else if (kind === "withdrawal") {
      questions.get(number)?.abort();
      questions.delete(number);
      letExit();
    } else {
      const operation = operations.get(id);
      operation?.context?.runInAsyncScope(() => answer(operation, number, body as string));
    }
  }
}

async function answer(operation: Operation, number: number, question: string): Promise<void> {
  const withdrawal = new AbortController();
  questions.set(number, withdrawal);
  try {
    addon.answer(inbox, number, await respond(operation.functions as Functions, question, withdrawal.signal));
  } catch (cause) {
    const refusal = cause instanceof ToolError ? String(cause.message) : undefined;
    addon.answer(inbox, number, undefined, refusal);
    if (!withdrawal.signal.aborted) {
      operation.failure = { cause };
      if (refusal === undefined) {
        console.error("toolcell: a function of the host failed in a tool call:", cause);
      }
    }
  } finally {
    questions.delete(number);
    letExit();
  }
}
