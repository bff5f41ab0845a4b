// The engine aborts on an exception in the callback of a timer or a microtask. Here it fails the call in progress instead.

import { checkRunning } from "toolcell:instance";

let failCall: (thrown: unknown) => void = () => {};

/** Resolves to the result of `run`, unless a timer's callback throws first. */
export function guarded(run: () => unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    failCall = reject;
    Promise.resolve(run()).then(resolve, reject);
  });
}

function guard(callback: (...args: unknown[]) => void, args: unknown[] = []): () => void {
  return () => {
    try {
      callback(...args);
    } catch (thrown) {
      failCall(thrown);
    }
  };
}

for (const name of ["setTimeout", "setInterval"] as const) {
  const start = globalThis[name] as (callback: () => void, delay: number) => unknown;
  const startGuarded = (callback: (...args: unknown[]) => void, delay = 0, ...args: unknown[]) => {
    checkRunning("timers");
    return start(guard(callback, args), delay);
  };
  Object.assign(globalThis, { [name]: startGuarded });
}

const enqueue = queueMicrotask;
globalThis.queueMicrotask = (callback) => enqueue(guard(callback));
