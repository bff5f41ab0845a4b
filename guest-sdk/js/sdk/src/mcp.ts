// What a server that was written for the MCP TypeScript SDK imports as `toolcell/mcp`.

export { ErrorCode, McpError } from "./mcp/error.js";
export { McpServer, ResourceTemplate, StdioServerTransport, serveStdio } from "./mcp/server.js";
export type {
  AudioContent,
  CallToolResult,
  ContentBlock,
  Extra,
  ImageContent,
  ReadResourceResult,
  TextContent,
  ToolAnnotations,
} from "./mcp/types.js";
