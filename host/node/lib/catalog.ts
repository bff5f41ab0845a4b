// A snapshot of a scope's tools.

import { byName, Calls } from "./calls.js";
import { query } from "./inbox.js";
import { argumentsText, type Json } from "./json.js";
import type { Handle } from "./native.js";

/** A tool in a catalog, with its schema as it was declared. */
export interface ToolInfo {
  name: string;
  plugin: string;
  operation: string;
  description: string;
  parameters: Record<string, Json>;
  hints: {
    read_only: boolean;
    destructive: boolean;
    idempotent: boolean;
    open_world: boolean;
    attaches: boolean;
  };
  needsApproval: boolean;
}

/** Something that could not be loaded, or perhaps not as it was meant. */
export interface Diagnostic {
  message: string;
  isError: boolean;
}

/** A catalog's calls run the code that it was made with, even after a reload. */
export class Catalog extends Calls {
  /** Every tool, sorted by plugin and operation. */
  get tools(): ToolInfo[] {
    return this.#list("tools").map(({ needs_approval, ...same }) => ({
      ...same,
      needsApproval: needs_approval,
    }));
  }

  /** What could not be loaded. Log these. */
  get diagnostics(): Diagnostic[] {
    return this.#list("diagnostics").map((it) => ({ message: it.message, isError: it.is_error }));
  }

  /** The `tools` of a request to OpenAI's Chat Completions API. */
  openaiTools(): Json[] {
    return this.#list("openai");
  }

  /** The same in strict mode, for each tool that strict mode can describe. */
  openaiStrictTools(): Json[] {
    return this.#list("openai_strict");
  }

  /** The `tools` of a request to OpenAI's Responses API. */
  openaiResponsesTools(): Json[] {
    return this.#list("openai_responses");
  }

  /** The `tools` of a request to Anthropic's Messages API. */
  anthropicTools(): Json[] {
    return this.#list("anthropic");
  }

  /** Whether a model's call needs approval before it starts. For `call_tool`, its arguments decide. */
  needsApproval(name: string, args?: unknown): boolean {
    return (
      query(this.handle, { needs_approval: { ...byName(name), arguments: argumentsText(args) } }) === "true"
    );
  }

  /** The part of the catalog that these name: plugins, tools, or the starts of names such as `crm__*`. */
  narrowed(...names: string[]): Catalog {
    return new Catalog(query(this.handle, { narrowed: names }) as Handle, this.functions);
  }

  /** A catalog that puts the tools before a model in these ways: each by itself, behind a search, or in scripts. */
  offering(...ways: ("tools" | "search" | "code")[]): Catalog {
    return new Catalog(query(this.handle, { offering: ways }) as Handle, this.functions);
  }

  // A client's `JSON.stringify` would throw on a BigInt, so a schema's bounds stay numbers.
  #list(listing: string): Json[] {
    return JSON.parse(query(this.handle, { list: listing }) as string);
  }
}
