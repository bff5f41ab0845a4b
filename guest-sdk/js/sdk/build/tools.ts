// Finds the tools among the exports of a project's entry module.

import ts from "typescript";
import { prose } from "./comments.js";
import { locationOf, Mistake } from "./mistake.js";
import { readParameters } from "./parameters.js";
import type { Project } from "./program.js";
import { type Schema, SchemaWriter } from "./schema.js";
import { inSdk } from "./sdk.js";

/** What a parameter is given: the context, all of the arguments as an object, or one of them. */
export type Input = "context" | "arguments" | { argument: string };

export interface Tool {
  /** The tool's entry in the plugin's descriptor. */
  operation: { name: string; description: string; parameters: Schema; result: Schema };
  inputs: Input[];
}

/** What the build has read from a plugin's source. */
export type Tools = Tool[];

/** The hint for each JSDoc tag. Tags are compared in lower case, since editors complete `@readonly`. */
const HINTS = new Map([
  ["readonly", "read_only"],
  ["destructive", "destructive"],
  ["idempotent", "idempotent"],
  ["attaches", "attaches"],
  ["exclusive", "exclusive"],
]);

export function findTools({ program, entry }: Project): Tool[] {
  const checker = program.getTypeChecker();
  const tools: Tool[] = [];
  for (const [name, symbol] of exportsOf(entry, checker)) {
    const node = symbol.valueDeclaration;
    if (!node) continue;
    const type = checker.getTypeOfSymbol(symbol);
    if (name === "requests") checkRequests(type, node, program);
    else if (type.getCallSignatures().length > 0) tools.push(readTool(name, symbol, node, program));
  }
  if (tools.length > 0) return tools;
  const example = "export function greet(name: string)";
  throw new Mistake(`${locationOf(entry, 0)}: there are no tools. Export a function, as in \`${example}\`.`);
}

function readTool(name: string, symbol: ts.Symbol, node: ts.Node, program: ts.Program): Tool {
  const checker = program.getTypeChecker();
  if (name === "default") throw Mistake.at(node, "a tool cannot be the default export. Export it by name.");
  if (!/^[\w-]{1,128}$/.test(name)) {
    throw Mistake.at(node, `'${name}' cannot name a tool. Use up to 128 ASCII letters, digits, _ and -.`);
  }
  const [signature, overload] = checker.getTypeOfSymbol(symbol).getCallSignatures();
  if (!signature || overload) throw Mistake.at(node, "a tool cannot have overloads. Give it one signature.");
  if (signature.typeParameters)
    throw Mistake.at(node, "a tool cannot be generic. Use a fixed type, or unknown.");

  const tags = symbol.getJsDocTags(checker);
  const hints = tags.flatMap((tag) => HINTS.get(tag.name.toLowerCase()) ?? []);
  const { inputs, schema } = readParameters(signature, checker, sdkType("Context", program), node);
  const writer = new SchemaWriter(checker, "result");
  const returned = signature.getReturnType();
  const result = writer.schemaOf(checker.getAwaitedType(returned) ?? returned, node, "the result");
  const description = prose(tags.find((tag) => /^returns?$/.test(tag.name))?.text);
  return {
    operation: {
      name,
      description: prose(symbol.getDocumentationComment(checker)),
      parameters: schema,
      result: writer.finish({ ...result, ...(description && { description }) }),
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
