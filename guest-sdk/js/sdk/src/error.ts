export interface ToolErrorOptions {
  /** A message for each invalid argument, by its JSON Pointer. The caller then sees `invalid_arguments`. */
  fields?: Readonly<Record<string, string>> | undefined;
  /** How long to wait before the same call could succeed. */
  retryAfterMs?: number | undefined;
}

/** A tool's failure. Write the message for the model that will read it: the cause, and what to try. */
export class ToolError extends Error {
  override readonly name: string = "ToolError";
  readonly fields: Readonly<Record<string, string>>;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message);
    this.fields = options.fields ?? {};
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** Why another tool, the store or a database did not answer. */
export class CallError extends ToolError {
  override readonly name: string = "CallError";
  /** The kind of error, such as `denied` or `timeout`. */
  readonly kind: string;

  constructor(kind: string, message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.kind = kind;
  }
}
