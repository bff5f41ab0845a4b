// `node:timers`, on the web's timers.

export const { setTimeout, clearTimeout, setInterval, clearInterval } = globalThis;
export const clearImmediate = clearTimeout;

export function setImmediate(callback: (...args: unknown[]) => void, ...args: unknown[]): unknown {
  return setTimeout(callback, 0, ...args);
}

export default { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate, clearImmediate };
