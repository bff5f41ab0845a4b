// A plugin that uses all that the JavaScript SDK offers.

import { CallError, type Context, type Requests, ToolError } from "toolcell";

export const requests: Requests = { calls: ["text__stats", "fetch__*"], secrets: ["token"], keyvalue: true };

console.log("this is printed during the build");

let calls = 0;
let kept: Context | undefined;
const users: string[] = [];

/** Counts the calls of this instance, with no use of its context. */
export function count(litter = 0): number {
  new Array(litter).fill("litter");
  return ++calls;
}

export function whoami(context: Context) {
  const { tenant, environment, settings } = context;
  return { tenant, environment, settings, secrets: [context.hasSecret("token"), context.hasSecret("other")] };
}

/** Tells the user of each visit to this instance. They are text, since JSON would turn `undefined` into null. */
export function visit(context: Context): string[] {
  users.push(String(context.user()));
  return users;
}

export function report(context: Context, text: string): void {
  console.log(`printed ${text}`);
  context.log("warn", `logged ${text}`);
  context.progress(1, 2, text);
  context.attach("image/png", new Uint8Array([0, 1, 2, 255]).subarray(1));
}

export function pad({ text, width = 4 }: { text: string; width?: number }, _: Context): string {
  return text.padStart(width, ".");
}

export function inherited(__lookupGetter__?: string): string {
  return typeof __lookupGetter__;
}

export function relay(tool: string, args: Record<string, unknown>, context: Context): unknown {
  try {
    return context.call(tool, args);
  } catch (error) {
    if (error instanceof CallError && error.kind === "denied") return "denied";
    throw error;
  }
}

function outcome(call: Promise<{ content: string }>): Promise<unknown> {
  return call.then(
    (page) => page.content,
    (error) => (error instanceof CallError ? [error.kind, Object.keys(error.fields)] : error.name),
  );
}

/** Reads pages side by side: `urls` through a tool, and `direct` with `fetch`. */
export function gather(
  context: Context,
  urls: unknown[],
  direct: string[] = [],
  tool = "fetch__get",
  patience?: number,
): Promise<unknown[]> {
  const signal = patience === undefined ? undefined : AbortSignal.timeout(patience);
  const calls = urls.map((url) => outcome(context.start(tool, { url }, { signal })));
  return Promise.all([...calls, ...direct.map(async (url) => (await fetch(url)).text())]);
}

/** Cancels all reads but the first to end, and then reads more pages. */
export async function race(context: Context, urls: string[], later: string[]): Promise<unknown[]> {
  const controller = new AbortController();
  const read = (url?: string) => outcome(context.start("fetch__get", { url }, { signal: controller.signal }));
  const calls = urls.map(read);
  await Promise.race(calls);
  controller.abort();
  return [await Promise.all([...calls, read(urls.at(-1))]), await gather(context, later)];
}

let leftBehind: AbortController | undefined;

/** Starts reads and awaits none. It first aborts those of its last call, which must do nothing. */
export async function abandon(context: Context, urls: string[]): Promise<void> {
  leftBehind?.abort();
  leftBehind = new AbortController();
  context.start("not__granted");
  await new Promise((resolve) => setTimeout(resolve, 1));
  for (const url of urls) context.start("fetch__get", { url }, { signal: leftBehind.signal });
}

const FAILURES = {
  fields: () => Promise.reject(new ToolError("no", { fields: { "/how": "is wrong" } })),
  retry: () => Promise.reject(new ToolError("later", { retryAfterMs: 1499.5 })),
  exception: () => JSON.parse("{"),
  text: () => Promise.reject("only text"),
  object: () => Promise.reject({ code: 7 }),
  timer: () => new Promise(() => setTimeout(() => decodeURI("%"))),
  microtask: () => new Promise(() => queueMicrotask(() => decodeURI("%"))),
  recursion: (): unknown => [FAILURES.recursion()],
  stale: () => kept?.environment,
  staleUser: () => kept?.user(),
  staleStart: () => kept?.start("text__stats"),
};

export function fail(how: keyof typeof FAILURES): unknown {
  return FAILURES[how]();
}

export function keep(context: Context): void {
  kept = context;
}

export function chance() {
  return { random: Math.random(), uuid: crypto.randomUUID(), now: Date.now() };
}

export async function request(url: string, body?: string, times = 1, patience?: number) {
  const once = async () => {
    const response = await fetch(url, {
      ...(body !== undefined && { method: "POST", body }),
      ...(patience !== undefined && { signal: AbortSignal.timeout(patience) }),
    });
    return {
      status: `${response.status} ${response.statusText}`,
      url: response.url,
      text: await response.text(),
    };
  };
  for (let done = 1; done < times; done++) await once();
  return once();
}

export function together(urls: string[]): Promise<string[]> {
  return Promise.all(urls.map(async (url) => (await fetch(url)).text()));
}

/** Fills the host's room with requests that time out, and sends two more, of which one is aborted while it waits. */
export function queue(silent: string[], patience: number, aborted: string, last: string): Promise<string[]> {
  const read = (url: string, signal: AbortSignal | null) =>
    fetch(url, { signal }).then(
      (response) => response.text(),
      (error) => error.name,
    );
  const controller = new AbortController();
  for (const url of silent) read(url, AbortSignal.timeout(patience));
  setTimeout(() => controller.abort(), 1);
  return Promise.all([read(aborted, controller.signal), read(last, null)]);
}

export function shelve(context: Context) {
  const { store } = context;
  for (const key of ["b", "a", "c"]) store.set(key, { key });
  store.delete("c");
  return { keys: [...store.keys()], a: store.get("a"), hasC: store.get("c") !== undefined };
}

/** Each round has an update that must start again, and one that is given up. */
export function contend(rounds: number, context: Context): unknown {
  const { store } = context;
  store.set("n", 0);
  for (let round = 0; round < rounds; round++) {
    let attempts = 0;
    store.update<number>("n", (n = 0) => {
      if (attempts++ === 0) store.set("n", n + 1);
      return n + 1;
    });
    try {
      store.update("n", () => JSON.parse("{"));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  return store.get("n");
}
