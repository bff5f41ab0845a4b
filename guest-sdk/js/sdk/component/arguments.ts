// Turns the JSON of a call's arguments into the values that a function is given.

import { ToolError } from "../src/error.js";
import type { Linked } from "./schemas/link.js";
import { parseArguments } from "./schemas/revive.js";
import { contains, type Issues, READ_AS } from "./schemas/schema.js";

export type Arguments = Record<string, unknown>;

/** The most issues that one failure lists. */
const MAX_ISSUES = 10;

/** Returns the function that reads arguments of this schema. It rejects with a `ToolError` for invalid ones. */
export function readerOf({ schema, validate }: Linked): (json: string) => Promise<Arguments> {
  const converting = contains(schema, (it) => it[READ_AS]) ? schema : undefined;
  return async (json) => {
    const issues: Issues = [];
    const parsed = parseArguments(json, converting, issues);
    const args = issues.length === 0 && (await validate(parsed, issues));
    if (issues.length > 0) throw invalid(issues);
    return args as Arguments;
  };
}

export function invalid(issues: Issues): ToolError {
  const fields: Record<string, string> = {};
  for (const [pointer, message] of issues.slice(0, MAX_ISSUES)) {
    fields[pointer] = fields[pointer] ? `${fields[pointer]}; ${message}` : message;
  }
  return new ToolError(`the arguments are invalid: ${listOf(issues)}`, { fields });
}

export function listOf(issues: Issues): string {
  const lines = issues
    .slice(0, MAX_ISSUES)
    .map(([pointer, text]) => (pointer ? `${pointer}: ${text}` : text));
  return lines.join("; ");
}
