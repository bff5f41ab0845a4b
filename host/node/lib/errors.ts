// Why a call failed.

export type ErrorKind =
  | "unknown_tool"
  | "invalid_arguments"
  | "tool"
  | "denied"
  | "approval_required"
  | "busy"
  | "timeout"
  | "fuel"
  | "memory"
  | "output"
  | "trap"
  | "internal"
  | "unavailable"
  | "cancelled";

interface Details {
  fields?: { pointer: string; message: string }[];
  call_id?: string;
  may_have_run?: boolean;
  retry_after_ms?: number;
  approval_id?: string;
}

/**
 * A failed call. Its message is a sentence that a model can act on.
 *
 * Throw one in your own tool, hook or approver to give the caller that message.
 */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly kind: ErrorKind;
  #details: Details = {};

  constructor(message: string, options: ErrorOptions & { kind?: ErrorKind } = {}) {
    super(message, options);
    this.kind = options.kind ?? "tool";
  }

  /** @internal */
  static of(json: string, options: ErrorOptions = {}): ToolError {
    const { error, kind, ...details } = JSON.parse(json);
    const made = new ToolError(error, { ...options, kind });
    made.#details = details;
    return made;
  }

  /** What is wrong with which argument, by JSON Pointer. */
  get fields(): Record<string, string> {
    return Object.fromEntries((this.#details.fields ?? []).map((it) => [it.pointer, it.message]));
  }

  /** The call's id in the audit trail. */
  get callId(): string | undefined {
    return this.#details.call_id;
  }

  /** Whether the tool was cut short, so that some of its effects may have happened. */
  get mayHaveRun(): boolean {
    return this.#details.may_have_run ?? false;
  }

  /** How long to wait before trying again, if waiting could help. */
  get retryAfterMs(): number | undefined {
    return this.#details.retry_after_ms;
  }

  /** The id under which a person can approve the call, if a database keeps it. */
  get approvalId(): string | undefined {
    return this.#details.approval_id;
  }

  /** The error as a model is shown it: `error`, `kind`, and whatever else applies. */
  toJSON(): { error: string; kind: ErrorKind; [detail: string]: unknown } {
    return { error: this.message, kind: this.kind, ...this.#details };
  }
}

/** Refuses the options that are left over. A misspelt `user` would run a call with the whole tenant's state. */
export function refuseOthers(others: object): void {
  for (const name of Object.keys(others)) {
    throw new TypeError(`there is no option '${name}'`);
  }
}
