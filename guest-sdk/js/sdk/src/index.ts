// What a plugin imports as `toolcell`. Each function that its `src/index.ts` exports is a tool.

export type { Attachment, Context, Level } from "./context.js";
export type { Column, Database, Params, Rows } from "./database.js";
export { CallError, ToolError, type ToolErrorOptions } from "./error.js";
export type { Store } from "./store.js";

/** What a plugin asks for, as `export const requests: Requests`. Asking grants nothing. */
export interface Requests {
  /** Other tools, by their catalog names, or by patterns such as `crm__*`. */
  calls?: readonly string[];
  /** The hosts that the plugin fetches from. */
  hosts?: readonly string[];
  databases?: readonly string[];
  secrets?: readonly string[];
  keyvalue?: boolean;
}
