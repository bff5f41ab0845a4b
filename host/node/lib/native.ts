// The addon, which `src/lib.rs` defines.

import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { isMainThread } from "node:worker_threads";

/** A runtime, scope, catalog or stream. */
export type Handle = { readonly brand: "handle" };
export type Inbox = { readonly brand: "inbox" };
export type Body = string | Handle;
export type Event = [
  kind: "result" | "error" | "question" | "withdrawal",
  id: number,
  question: number,
  body: Body,
];

interface Addon {
  newInbox(notify: () => void): Inbox;
  start(inbox: Inbox, id: number, handle: Handle | undefined, request: string, args: string): void;
  cancel(inbox: Inbox, id: number): void;
  take(inbox: Inbox): Event[];
  answer(inbox: Inbox, question: number, json?: string, refusal?: string): void;
  query(handle: Handle, query: string): Event;
  shutDown(): void;
}

export const addon: Addon = createRequire(import.meta.url)("./toolcell.node");

/** How the runtime starts the child process that compiles plugins. */
export const command = [process.execPath, [fileURLToPath(new URL("command.cjs", import.meta.url))]];

// A worker's runtimes close when its inbox is freed, and the other threads' must stay open.
if (isMainThread) {
  process.on("exit", () => addon.shutDown());
}
