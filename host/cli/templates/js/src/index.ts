// Each exported function is a tool. Its doc comment is the description, and its types are the schemas.

import { ToolError } from "toolcell";

/**
 * Greets someone by name.
 * @param name Whom to greet.
 * @readOnly
 */
export function greet(name: string): string {
  if (name.trim() === "") {
    throw new ToolError("there is nobody to greet", { fields: { "/name": "must not be blank" } });
  }
  return `Hello, ${name}!`;
}
