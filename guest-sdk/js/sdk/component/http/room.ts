// Holds back the requests for which the host has no room.

/** The host's limit on a call's open requests. */
const MAX_OPEN = 16;

let open = 0;
const waiting = new Set<() => void>();

/** Runs `send` once fewer than the limit are open, in the order of arrival. */
export async function whenThereIsRoom<T>(
  send: () => Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  if (open < MAX_OPEN) open++;
  else await turn(signal);
  try {
    if (signal?.aborted) throw signal.reason;
    return await send();
  } finally {
    const [next] = waiting;
    if (next) next();
    else open--;
  }
}

function turn(signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => {
      waiting.delete(enter);
      reject(signal?.reason);
    };
    const enter = () => {
      waiting.delete(enter);
      signal?.removeEventListener("abort", abort);
      resolve();
    };
    waiting.add(enter);
    signal?.addEventListener("abort", abort);
  });
}
