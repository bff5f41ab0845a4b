// Waits for the host's pollables, which the engine's event loop knows nothing of.

import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.0";
import { type Pollable, poll, type Source } from "wasi:io/poll@0.2.0";

/** The longest that a plugin's timer is held up by a request. */
const TURN_NANOSECONDS = 20_000_000n;

const waiters = new Map<Pollable, { signal: AbortSignal | undefined; wake(): void }>();
let isScheduled = false;

/** Resolves when `source` is ready, or throws the signal's reason. */
export async function ready(source: Source, signal: AbortSignal | undefined): Promise<void> {
  using pollable = source.subscribe();
  if (!pollable.ready()) {
    await new Promise<void>((wake) => {
      waiters.set(pollable, { signal, wake });
      schedule();
    });
  }
  if (signal?.aborted) throw signal.reason;
}

export function isFetching(): boolean {
  return waiters.size > 0;
}

function schedule(): void {
  if (isScheduled || waiters.size === 0) return;
  isScheduled = true;
  setTimeout(turn, 0);
}

function turn(): void {
  isScheduled = false;
  if (![...waiters.values()].some(({ signal }) => signal?.aborted)) {
    using limit = subscribeDuration(TURN_NANOSECONDS);
    poll([...waiters.keys(), limit]);
  }
  for (const [pollable, { signal, wake }] of waiters) {
    if (!signal?.aborted && !pollable.ready()) continue;
    waiters.delete(pollable);
    wake();
  }
  schedule();
}
