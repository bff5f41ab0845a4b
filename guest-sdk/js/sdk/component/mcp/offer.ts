// Makes tools and providers of what a server of `toolcell/mcp` has registered.

import { connected } from "../../src/mcp/server.js";
import type { Offer } from "../operations.js";
import type { Zod4Converter } from "../schemas/libraries/describe.js";
import { providerOf } from "./resources.js";
import { toolOf } from "./tools.js";

/** How often the plugin's promises may go on before it is described. A `main` that is not awaited needs a few turns. */
const TURNS = 1000;

export async function offerOfServer(zod4: Zod4Converter | undefined): Promise<Offer> {
  for (let turn = 0; turn < TURNS; turn++) await undefined;
  if (connected.size === 0) {
    throw new Error(
      "no server was connected. Run `await server.connect(new StdioServerTransport())` when the module loads, " +
        "at the top level or in a function that is always called there.",
    );
  }
  const tools = [...connected].flatMap((registry) => Object.freeze(registry.tools));
  const resources = [...connected].flatMap((registry) => Object.freeze(registry.resources));
  return { tools: tools.map((tool) => toolOf(tool, zod4)), providers: resources.map(providerOf) };
}
