import { ToolError } from "../error.js";

/** The codes of JSON-RPC that a handler may throw. */
export const ErrorCode = {
  InvalidRequest: -32600,
  MethodNotFound: -32601,
  InvalidParams: -32602,
  InternalError: -32603,
} as const;

/** A handler's failure with a code. The caller sees the message, which has the code in it. */
export class McpError extends ToolError {
  override readonly name: string = "McpError";
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(`MCP error ${code}: ${message}`);
    this.code = code;
    this.data = data;
  }
}
