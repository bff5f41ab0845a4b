// Runs an AI agent's tools as sandboxed WebAssembly components, inside a Node program.

export type { CallOptions, Output } from "./calls.js";
export { Catalog, type Diagnostic, type ToolInfo } from "./catalog.js";
export { type ErrorKind, ToolError } from "./errors.js";
export type { Approval, Approver, Call, Hook, Tool } from "./functions.js";
export type { Arguments } from "./json.js";
export { type OpenOptions, Runtime, Scope } from "./runtime.js";
export { type GuardOptions, GuardStream, type StreamEvent } from "./stream.js";
