// `setTimeout` and `setInterval`.

const clock = performance.now.bind(performance);
const timers = new Map();
/** A binary heap of the timers, the next one first. A cleared timer stays in it until it is the next. */
const heap = [];
let count = 0;
let lastAbandoned = 0;

const isBefore = (one, other) => one.due < other.due || (one.due === other.due && one.id < other.id);

function push(timer) {
  let at = heap.length;
  for (; at > 0 && isBefore(timer, heap[(at - 1) >> 1]); at = (at - 1) >> 1) {
    heap[at] = heap[(at - 1) >> 1];
  }
  heap[at] = timer;
}

function dropFirst() {
  const last = heap.pop();
  let at = 0;
  for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
    child += Number(child + 1 < heap.length && isBefore(heap[child + 1], heap[child]));
    if (!isBefore(heap[child], last)) {
      break;
    }
    heap[at] = heap[child];
  }
  if (heap.length > 0) {
    heap[at] = last;
  }
}

function add(repeats, callback, delay, ...values) {
  if (typeof callback !== "function") {
    throw new TypeError(
      "a timer needs a function. To sleep, write `await new Promise(wake => setTimeout(wake, ms))`.",
    );
  }
  const wait = Math.min(Math.max(Number(delay) || 0, 0), 2 ** 31);
  count += 1;
  const timer = { id: count, due: clock() + wait, period: repeats ? Math.max(wait, 1) : 0, callback, values };
  timers.set(timer.id, timer);
  push(timer);
  return timer.id;
}

/** Marks the timers so far as ones that nobody will miss. */
export function abandonTimers() {
  lastAbandoned = count;
}

export const hasWantedTimers = () => timers.size > 0 && timers.keys().some((id) => id > lastAbandoned);

/** The milliseconds until the next timer is due, if there is one. */
export function nextDelay() {
  while (heap.length > 0 && !timers.has(heap[0].id)) {
    dropFirst();
  }
  return heap.length > 0 ? Math.max(heap[0].due - clock(), 0) : undefined;
}

export function runTimer() {
  const timer = heap[0];
  dropFirst();
  if (timer.period > 0) {
    push({ ...timer, due: clock() + timer.period });
  } else {
    timers.delete(timer.id);
  }
  timer.callback(...timer.values);
}

globalThis.setTimeout = (...values) => add(false, ...values);
globalThis.setInterval = (...values) => add(true, ...values);
globalThis.clearTimeout = (id) => void timers.delete(id);
globalThis.clearInterval = globalThis.clearTimeout;
