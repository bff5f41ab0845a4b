import type { Context, Level } from "../../src/context.js";
import { toJson } from "../../src/json.js";
import type { Extra, LogMessage } from "../../src/mcp/types.js";

const LEVELS: Partial<Record<LogMessage["level"], Level>> = {
  debug: "debug",
  info: "info",
  notice: "info",
  warning: "warn",
};

/** What a handler is given as its last parameter. */
export function extraOf(context: Context): Extra {
  return {
    context,
    signal: new AbortController().signal,
    // A server reports progress only if it has a token. The host knows whether the caller asked.
    _meta: { progressToken: "toolcell" },
    async sendNotification({ method, params }) {
      if (method === "notifications/progress")
        return context.progress(params.progress, params.total, params.message);
      if (method !== "notifications/message") throw new Error(`toolcell/mcp does not support ${method}`);
      context.log(
        LEVELS[params.level] ?? "error",
        typeof params.data === "string" ? params.data : toJson(params.data),
      );
    },
  };
}
