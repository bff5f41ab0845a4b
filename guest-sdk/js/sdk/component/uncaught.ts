// The engine aborts on an exception in a timer's callback. Here it fails the call in progress instead.

let failCall: (thrown: unknown) => void = () => {};

/** Resolves to the result of `run`, unless a timer's callback throws first. */
export function guarded(run: () => unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    failCall = reject;
    Promise.resolve(run()).then(resolve, reject);
  });
}

for (const name of ["setTimeout", "setInterval"] as const) {
  const start = globalThis[name] as (callback: () => void, delay: number) => unknown;
  const startGuarded = (callback: (...args: unknown[]) => void, delay = 0, ...args: unknown[]) =>
    start(() => {
      try {
        callback(...args);
      } catch (thrown) {
        failCall(thrown);
      }
    }, delay);
  Object.assign(globalThis, { [name]: startGuarded });
}
