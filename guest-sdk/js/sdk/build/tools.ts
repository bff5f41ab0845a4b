// Finds the tools and context providers among the exports of a project's entry module.

import ts from "typescript";
import type { Schema } from "../component/schemas/schema.js";
import { prose } from "./comments.js";
import { locationOf, Mistake } from "./mistake.js";
import { type Input, type Reader, readParameters } from "./parameters.js";
import type { Project } from "./program.js";
import { type Provider, readProvider } from "./providers.js";
import { SchemaWriter } from "./schema.js";
import { inSdk } from "./sdk.js";
import { SchemaFinder, type Source } from "./sources.js";

export interface Tool {
  /** The tool's entry in the plugin's descriptor. */
  operation: { name: string; description: string; parameters: Schema; result: Schema };
  inputs: Input[];
}

/** What the build has read from a plugin's source. */
export interface Tools {
  tools: Tool[];
  providers: Provider[];
  /** The library's schema for each placeholder. */
  sources: Source[];
  /** Whether the plugin imports `toolcell/mcp`. Its server's tools are known only once it runs. */
  hasServer: boolean;
}

/** An exported function. */
export interface Exported {
  name: string;
  node: ts.Node;
  description: string;
  tags: ts.JSDocTagInfo[];
  inputs: Input[];
  parameters: Schema;
  /** The type of the result, once it is awaited. */
  returned: ts.Type;
}

/** The hint for each JSDoc tag. Tags are compared in lower case, since editors complete `@readonly`. */
const HINTS = new Map([
  ["readonly", "read_only"],
  ["destructive", "destructive"],
  ["idempotent", "idempotent"],
  ["attaches", "attaches"],
  ["exclusive", "exclusive"],
]);

export function findTools({ program, entry, hasServer }: Project): Tools {
  const checker = program.getTypeChecker();
  const finder = hasServer ? undefined : SchemaFinder.of(program);
  const reader = { checker, contextType: sdkType("Context", program), finder };
  const found: Tools = { tools: [], providers: [], sources: finder?.sources ?? [], hasServer };
  for (const [name, symbol] of exportsOf(entry, checker)) {
    const node = symbol.valueDeclaration;
    if (!node) continue;
    if (name === "requests") checkRequests(checker.getTypeOfSymbol(symbol), node, program);
    // A server offers what it registers. What its module exports is for its tests.
    if (hasServer || !isFunction(checker.getTypeOfSymbol(symbol))) continue;
    const exported = readFunction(name, symbol, node, reader);
    if (exported.tags.some((tag) => tag.name === "provider"))
      found.providers.push(readProvider(exported, checker));
    else found.tools.push(readTool(exported, checker));
  }
  if (hasServer || found.tools.length + found.providers.length > 0) return found;
  const example = "export function greet(name: string)";
  throw new Mistake(`${locationOf(entry, 0)}: there are no tools. Export a function, as in \`${example}\`.`);
}

/** A schema of ArkType can be called too. */
function isFunction(type: ts.Type): boolean {
  return type.getCallSignatures().length > 0 && !type.getProperty("~standard");
}

function readFunction(name: string, symbol: ts.Symbol, node: ts.Node, reader: Reader): Exported {
  const { checker } = reader;
  if (name === "default") throw Mistake.at(node, "a tool cannot be the default export. Export it by name.");
  if (!/^[\w-]{1,128}$/.test(name)) {
    throw Mistake.at(node, `'${name}' cannot name a tool. Use up to 128 ASCII letters, digits, _ and -.`);
  }
  const [signature, overload] = checker.getTypeOfSymbol(symbol).getCallSignatures();
  if (!signature || overload) throw Mistake.at(node, "a tool cannot have overloads. Give it one signature.");
  if (signature.typeParameters)
    throw Mistake.at(node, "a tool cannot be generic. Use a fixed type, or unknown.");

  const { inputs, schema } = readParameters(signature, reader, node);
  const returned = signature.getReturnType();
  return {
    name,
    node,
    description: prose(symbol.getDocumentationComment(checker)),
    tags: symbol.getJsDocTags(checker),
    inputs,
    parameters: schema,
    returned: checker.getAwaitedType(returned) ?? returned,
  };
}

function readTool(
  { name, node, description, tags, inputs, parameters, returned }: Exported,
  checker: ts.TypeChecker,
): Tool {
  const hints = tags.flatMap((tag) => HINTS.get(tag.name.toLowerCase()) ?? []);
  const writer = new SchemaWriter(checker, "result");
  const result = writer.schemaOf(returned, node, "the result");
  const ofResult = prose(tags.find((tag) => /^returns?$/.test(tag.name))?.text);
  return {
    operation: {
      name,
      description,
      parameters,
      result: writer.finish({ ...result, ...(ofResult && { description: ofResult }) }),
      ...Object.fromEntries(hints.map((hint) => [hint, true])),
    },
    inputs,
  };
}

/** The host ignores a key that it does not know, so a misspelt one would go unnoticed. */
function checkRequests(type: ts.Type, node: ts.Node, program: ts.Program): void {
  const expected = sdkType("Requests", program);
  const hasKnownKeys = type.getProperties().every((key) => expected.getProperty(key.name));
  if (hasKnownKeys && program.getTypeChecker().isTypeAssignableTo(type, expected)) return;
  throw Mistake.at(
    node,
    "'requests' says what the plugin asks for. Give it the type Requests, from \"toolcell\".",
  );
}

function sdkType(name: string, program: ts.Program): ts.Type {
  const checker = program.getTypeChecker();
  const symbol = exportsOf(program.getSourceFile(inSdk("src/index.ts")), checker).get(name);
  if (!symbol) throw new Error(`the SDK has no type ${name}`);
  return checker.getDeclaredTypeOfSymbol(symbol);
}

/** Returns a module's exports by name, with re-exports followed to their declarations. */
function exportsOf(file: ts.SourceFile | undefined, checker: ts.TypeChecker): Map<string, ts.Symbol> {
  const module = file && checker.getSymbolAtLocation(file);
  const follow = (it: ts.Symbol) => (it.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(it) : it);
  return new Map(module && checker.getExportsOfModule(module).map((it) => [it.name, follow(it)]));
}
