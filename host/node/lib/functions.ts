// The program's own tools, hook and approvers, and how the runtime's questions reach them.

import { refuseOthers, ToolError } from "./errors.js";
import { type Json, parse, stringify } from "./json.js";

/** A call in progress, as the hook, an approver and your own tools see it. */
export interface Call {
  tenant: string;
  env: string;
  user: string | undefined;
  session: string | undefined;
  callId: string;
  /** The tool's name for models, such as `jq__query`. */
  name: string;
  plugin: string;
  operation: string;
  /** They have passed the tool's schema. */
  arguments: Record<string, Json>;
  /** What the tool says of itself. */
  readOnly: boolean;
  /** Whether a plugin or a script made the call. */
  isNested: boolean;
  /** For an approver: the words to show a person, with the exact arguments. */
  question: string | undefined;
  /** Is aborted once the call no longer waits for this function. */
  signal: AbortSignal;
}

/** An approver's answer, with who decided, for the audit trail. */
export interface Approval {
  granted: boolean;
  by?: string;
  /** Whether the calling script's later calls of the same tool may run too. */
  forScript?: boolean;
}

/** Returns `true` to allow a call. `false` denies it, and so does a text, which the caller is told. */
export type Hook = (call: Call) => boolean | string | Promise<boolean | string>;

/** Asks a person about a call. Returns nothing if nobody could be asked. */
export type Approver = (
  call: Call,
) => boolean | Approval | undefined | Promise<boolean | Approval | undefined>;

/** A schema of a library such as Zod 4. */
interface StandardSchema {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validation | Promise<Validation>;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => object };
  };
}

type Validation = {
  readonly value?: unknown;
  readonly issues?: readonly { readonly message: string; readonly path?: unknown }[] | undefined;
};

/** A function of yours as the tool `PLUGIN__NAME`, which models, plugins and scripts can call. */
export interface Tool {
  /** Default: `host`. */
  plugin?: string;
  name: string;
  description?: string;
  /** A JSON Schema, or a Standard Schema that can give one. */
  parameters?: StandardSchema | Record<string, unknown>;
  readOnly?: boolean;
  destructive?: boolean;
  idempotent?: boolean;
  needsApproval?: boolean;
  timeoutMs?: number;
  run(args: Json, call: Call): unknown;
}

export interface Functions {
  tools: readonly Tool[];
  hook: Hook | undefined;
  approver: Approver | undefined;
  own_approver?: Approver;
}

export function describe(tool: Tool): object {
  const {
    plugin = "host",
    name,
    description,
    parameters,
    readOnly,
    destructive,
    idempotent,
    needsApproval,
    timeoutMs,
    run,
    ...others
  } = tool;
  refuseOthers(others);
  const standard = standardOf(tool);
  if (typeof tool.run !== "function" || (standard && !standard.jsonSchema)) {
    throw new TypeError(`'${name}' needs a function as run, and a JSON Schema or a schema that can give one`);
  }
  return {
    plugin,
    name,
    description,
    parameters: standard?.jsonSchema?.input({ target: "draft-2020-12" }) ?? parameters,
    hints: { read_only: readOnly, destructive, idempotent },
    needs_approval: needsApproval,
    timeout: seconds(timeoutMs),
  };
}

export function seconds(milliseconds: number | undefined): number | undefined {
  return typeof milliseconds === "number" ? milliseconds / 1000 : milliseconds;
}

/** Runs the function that a question names, and returns its result as JSON. */
export async function respond(functions: Functions, question: string, signal: AbortSignal): Promise<string> {
  const asked = JSON.parse(question);
  const { user, session, call_id, read_only, is_nested, question: words, ...same } = asked.call;
  const call: Call = {
    ...same,
    user: user ?? undefined,
    session: session ?? undefined,
    callId: call_id,
    arguments: parse(asked.arguments),
    readOnly: read_only,
    isNested: is_nested,
    question: words ?? undefined,
    signal,
  };
  const name: number | "hook" | "approver" | "own_approver" = asked.function;
  return stringify(
    await (typeof name === "number" ? run(functions.tools[name] as Tool, call) : functions[name]?.(call)),
  );
}

async function run(tool: Tool, call: Call): Promise<unknown> {
  const checked = await standardOf(tool)?.validate(call.arguments);
  if (checked?.issues) {
    throw new ToolError(
      `the arguments were refused: ${JSON.stringify(checked.issues.map(({ path, message }) => ({ path, message })))}`,
    );
  }
  return tool.run(checked ? checked.value : call.arguments, call);
}

function standardOf({ parameters }: Tool): StandardSchema["~standard"] | undefined {
  return (parameters as Partial<StandardSchema> | undefined)?.["~standard"];
}
