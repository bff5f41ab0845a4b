import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** A path in the SDK's own folder. */
export function inSdk(path: string): string {
  return join(fileURLToPath(new URL("..", import.meta.url)), path);
}

export const NO_NODE = "A plugin has the web's APIs, such as fetch and TextEncoder, and none of Node's.";
