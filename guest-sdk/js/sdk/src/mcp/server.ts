// A server only keeps what is registered with it. The component offers that once the server is connected.

import type {
  LogMessage,
  ObjectSchema,
  ResourceCallback,
  ResourceConfig,
  TemplateCallback,
  ToolAnnotations,
  ToolCallback,
  ToolConfig,
} from "./types.js";

export interface Registered<Config> {
  name: string;
  config: Config;
  callback: (...args: never[]) => unknown;
}

export interface Registry {
  tools: Registered<ToolConfig>[];
  resources: Registered<ResourceConfig & { uri: string | ResourceTemplate }>[];
}

/** What the connected servers have registered. It is frozen once the plugin has described itself. */
export const connected = new Set<Registry>();

/** Stands where a server names its transport. The host is the transport. */
export class StdioServerTransport {}

export class ResourceTemplate {
  readonly uriTemplate: string;

  /** A template's resources cannot be listed or completed, so `callbacks` has no function. */
  constructor(
    uriTemplate: string,
    readonly callbacks: { list: undefined } = { list: undefined },
  ) {
    this.uriTemplate = uriTemplate;
  }
}

export class McpServer {
  readonly #registry: Registry = { tools: [], resources: [] };

  /** A plugin's name is the one in its `package.json`. */
  constructor(
    readonly info: { name: string; version: string; [member: string]: unknown },
    readonly options: { capabilities?: object; instructions?: string } = {},
  ) {}

  registerTool<S extends ObjectSchema | undefined = undefined>(
    name: string,
    config: ToolConfig<S>,
    callback: ToolCallback<S>,
  ): void {
    add(this.#registry.tools, { name, config, callback });
  }

  tool(name: string, callback: ToolCallback<undefined>): void;
  tool(name: string, description: string, callback: ToolCallback<undefined>): void;
  tool<S extends ObjectSchema>(name: string, input: S, callback: ToolCallback<S>): void;
  tool<S extends ObjectSchema>(name: string, description: string, input: S, callback: ToolCallback<S>): void;
  tool<S extends ObjectSchema>(
    name: string,
    input: S,
    hints: ToolAnnotations,
    callback: ToolCallback<S>,
  ): void;
  tool<S extends ObjectSchema>(
    name: string,
    description: string,
    input: S,
    hints: ToolAnnotations,
    callback: ToolCallback<S>,
  ): void;
  tool(name: string, hints: ToolAnnotations, callback: ToolCallback<undefined>): void;
  tool(name: string, description: string, hints: ToolAnnotations, callback: ToolCallback<undefined>): void;
  tool(name: string, ...terms: unknown[]): void {
    const callback = terms.pop() as () => unknown;
    const description = typeof terms[0] === "string" ? terms.shift() : undefined;
    const isHints = terms.length === 1 && Object.entries(terms[0] ?? {}).some(isHint);
    const [inputSchema, annotations] = isHints ? [undefined, terms[0]] : terms;
    add(this.#registry.tools, {
      name,
      config: { description, inputSchema, annotations } as ToolConfig,
      callback,
    });
  }

  registerResource(name: string, uri: string, config: ResourceConfig, callback: ResourceCallback): void;
  registerResource(
    name: string,
    uri: ResourceTemplate,
    config: ResourceConfig,
    callback: TemplateCallback,
  ): void;
  registerResource(
    name: string,
    uri: string | ResourceTemplate,
    config: ResourceConfig,
    callback: ResourceCallback | TemplateCallback,
  ): void {
    add(this.#registry.resources, { name, config: { ...config, uri }, callback });
  }

  resource(name: string, uri: string, callback: ResourceCallback): void;
  resource(name: string, uri: string, config: ResourceConfig, callback: ResourceCallback): void;
  resource(name: string, uri: ResourceTemplate, callback: TemplateCallback): void;
  resource(name: string, uri: ResourceTemplate, config: ResourceConfig, callback: TemplateCallback): void;
  resource(name: string, uri: string | ResourceTemplate, ...terms: unknown[]): void {
    const callback = terms.pop() as () => unknown;
    add(this.#registry.resources, { name, config: { ...(terms[0] as ResourceConfig), uri }, callback });
  }

  /** Makes the server's tools and resources those of the plugin. */
  async connect(_transport: StdioServerTransport): Promise<void> {
    connected.add(this.#registry);
  }

  /** Does nothing, since the host ends an instance itself. */
  async close(): Promise<void> {}

  /** Writes to the host's log. */
  async sendLoggingMessage({ level, data }: LogMessage, _sessionId?: string): Promise<void> {
    console.log(`${level}:`, data);
  }
}

/** Connects the server that `create` makes. */
export function serveStdio(create: () => McpServer | Promise<McpServer>): { close(): Promise<void> } {
  const made = create();
  const connect = (server: McpServer) => server.connect(new StdioServerTransport());
  void (made instanceof McpServer ? connect(made) : made.then(connect));
  return { async close() {} };
}

function isHint([key, value]: [string, unknown]): boolean {
  return key === "title" ? typeof value === "string" : key.endsWith("Hint") && typeof value === "boolean";
}

function add<Config>(list: Registered<Config>[], entry: Registered<Config>): void {
  if (Object.isFrozen(list))
    throw new Error(`'${entry.name}' is registered too late. Register it at the top level.`);
  list.push(entry);
}
