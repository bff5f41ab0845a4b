// The types of handlers and their results. They fit any schema library, and so import none.

import type { Context } from "../context.js";

/** A Standard Schema, or a schema of an older Zod. */
export type AnySchema = { readonly "~standard": object } | { readonly _output: unknown };
/** An object's schema, or a schema for each of its members. */
export type ObjectSchema = AnySchema | Record<string, AnySchema>;

type Output<S> = S extends { readonly _output: infer T }
  ? T
  : S extends { readonly "~standard": { readonly types?: { readonly output: infer T } | undefined } }
    ? T
    : never;

export type Arguments<S> = S extends AnySchema ? Output<S> : { [Name in keyof S]: Output<S[Name]> };

type Awaitable<T> = T | Promise<T>;

export type ToolCallback<S> = S extends ObjectSchema
  ? (args: Arguments<S>, extra: Extra) => Awaitable<CallToolResult>
  : (extra: Extra) => Awaitable<CallToolResult>;

export type ResourceCallback = (uri: URL, extra: Extra) => Awaitable<ReadResourceResult>;

export type TemplateCallback = (
  uri: URL,
  variables: Record<string, string>,
  extra: Extra,
) => Awaitable<ReadResourceResult>;

export interface ToolAnnotations {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

export interface ToolConfig<S = ObjectSchema | undefined> {
  title?: string;
  description?: string;
  inputSchema?: S;
  outputSchema?: ObjectSchema;
  annotations?: ToolAnnotations;
  _meta?: object;
}

export interface ResourceConfig extends Notes {
  title?: string;
  description?: string;
  mimeType?: string;
}

/** Members that the protocol allows on a block or a resource. They do not reach the caller. */
interface Notes {
  annotations?: object;
  _meta?: object;
}

export interface TextContent extends Notes {
  type: "text";
  text: string;
}

export interface ImageContent extends Notes {
  type: "image";
  /** The bytes in base64. */
  data: string;
  mimeType: string;
}

export interface AudioContent extends Omit<ImageContent, "type"> {
  type: "audio";
}

export type ResourceContents = { uri: string; mimeType?: string } & ({ text: string } | { blob: string });

export type ContentBlock =
  | TextContent
  | ImageContent
  | AudioContent
  | (Notes & { type: "resource"; resource: ResourceContents })
  | (ResourceConfig & { type: "resource_link"; uri: string; name: string });

export interface CallToolResult {
  content?: ContentBlock[];
  structuredContent?: object | undefined;
  isError?: boolean | undefined;
  _meta?: object;
}

export interface ReadResourceResult {
  contents: ResourceContents[];
}

export interface LogMessage {
  level: "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert" | "emergency";
  data: unknown;
  logger?: string;
}

export type Notification =
  | { method: "notifications/message"; params: LogMessage }
  | {
      method: "notifications/progress";
      params: { progressToken: string | number; progress: number; total?: number; message?: string };
    };

/** A handler's last parameter. */
export interface Extra {
  /** Toolcell's own context, with the store, the settings and other tools. */
  context: Context;
  /** It is never aborted, since the host ends a cancelled call itself. */
  signal: AbortSignal;
  sessionId?: string;
  _meta: { progressToken: string | number };
  sendNotification(notification: Notification): Promise<void>;
}
