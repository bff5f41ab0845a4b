// Derives the JSON Schema of a type that is inferred from a library's schema, or is built from such types.
// Each inferred type becomes a placeholder. A form that would lose the library's rules fails the build.

import ts from "typescript";
import { PLACEHOLDER, type Schema } from "../component/schemas/schema.js";
import { locationOf, Mistake } from "./mistake.js";
import type { SchemaWriter } from "./schema.js";
import { type Inference, type SchemaFinder, symbolAt } from "./sources.js";

/** The argument for each parameter of the generic type that is being read, with the scope that it is written in. */
export type Scope = ReadonlyMap<ts.Symbol | undefined, { node: ts.TypeNode; scope: Scope | undefined }>;

const MAX_DEPTH = 32;
/** The members by which the schemas of Zod, Valibot and ArkType are known, which are described as they run. */
const DESCRIBED = ["_zod", "_def", "~run", "toJsonSchema"];

export class InferredWriter {
  readonly #checker: ts.TypeChecker;
  readonly #finder: SchemaFinder;
  readonly #writer: SchemaWriter;
  #depth = 0;

  constructor(checker: ts.TypeChecker, finder: SchemaFinder, writer: SchemaWriter) {
    this.#checker = checker;
    this.#finder = finder;
    this.#writer = writer;
  }

  /** The schema of a parameter or member, unless its type owes nothing to a library's schema. */
  memberOf(symbol: ts.Symbol, path: string, scope?: Scope): Schema | undefined {
    const declarations = symbol.declarations ?? [];
    const written = declarations.map((it) => annotationOf(it) ?? (it as ts.ParameterDeclaration).initializer);
    const node = written.find((it) => it && this.#needsReading(it, scope));
    if (!node) return undefined;
    if (!ts.isTypeNode(node) || declarations.length > 1) throw rulesLost(node, path);
    // A mapped type keeps the declaration of a member whose type it changes.
    const [actual, declared] = [
      this.#checker.getTypeOfSymbol(symbol),
      this.#checker.getTypeFromTypeNode(node),
    ];
    if (!scope && actual.getNonNullableType() !== declared.getNonNullableType()) throw rulesLost(node, path);
    return this.#schemaOf(node, path, scope);
  }

  /** Likewise for a type as it is written. */
  annotationOf(node: ts.TypeNode, path: string, scope?: Scope): Schema | undefined {
    return this.#needsReading(node, scope) ? this.#schemaOf(node, path, scope) : undefined;
  }

  #needsReading(node: ts.Node, scope: Scope | undefined): boolean {
    const isInScope = (it: ts.Node): boolean | undefined =>
      ts.isIdentifier(it)
        ? scope?.has(this.#checker.getSymbolAtLocation(it))
        : ts.forEachChild(it, isInScope);
    return Boolean(scope && isInScope(node)) || this.#finder.isDerived(node);
  }

  #schemaOf(node: ts.TypeNode, path: string, scope: Scope | undefined): Schema {
    if (!this.#needsReading(node, scope))
      return this.#writer.schemaOf(this.#checker.getTypeFromTypeNode(node), node, path);
    const inference = this.#finder.inferenceAt(node);
    if (inference) return this.#placeholder(inference, node, path);
    const schema = ++this.#depth <= MAX_DEPTH && this.#compound(node, path, scope);
    this.#depth--;
    if (!schema) throw rulesLost(node, path);
    return schema;
  }

  #placeholder({ index, isInput, schemaType }: Inference, node: ts.Node, path: string): Schema {
    const subject = `${locationOf(node.getSourceFile(), node.getStart())}: ${path}`;
    const isDescribed = DESCRIBED.some((name) => schemaType.getProperty(name));
    const input = isDescribed ? undefined : this.#finder.typeOf(schemaType, true);
    const fallback = input && this.#writer.standaloneSchemaOf(input, node, path);
    return { [PLACEHOLDER]: { index, subject, keepsInput: isInput, ...(fallback && { fallback }) } };
  }

  #compound(node: ts.TypeNode, path: string, scope: Scope | undefined): Schema | undefined {
    const part = (it: ts.TypeNode, suffix = "") => this.#schemaOf(it, path + suffix, scope);
    if (isWrapper(node)) return part(node.type);
    if (ts.isArrayTypeNode(node)) return { type: "array", items: part(node.elementType, "[]") };
    if (ts.isUnionTypeNode(node)) {
      const present = node.types.filter((it) => it.kind !== ts.SyntaxKind.UndefinedKeyword);
      return this.#writer.unionOf(
        present.map((it) => part(it)),
        node,
        path,
      );
    }
    if (ts.isTupleTypeNode(node)) {
      const prefixItems = node.elements.map((it, index) => part(it, `[${index}]`));
      return { type: "array", prefixItems, minItems: prefixItems.length, maxItems: prefixItems.length };
    }
    if (ts.isTypeLiteralNode(node))
      return this.#writer.plainObjectOf(this.#checker.getTypeFromTypeNode(node), node, path, scope);
    if (ts.isTypeReferenceNode(node)) return this.#named(node, node.typeName, path, scope);
    return ts.isImportTypeNode(node) && node.qualifier
      ? this.#named(node, node.qualifier, path, scope)
      : undefined;
  }

  #named(node: ts.NodeWithTypeArguments, name: ts.EntityName, path: string, scope: Scope | undefined) {
    const symbol = symbolAt(name, this.#checker);
    const bound = scope?.get(symbol);
    if (bound) return this.#schemaOf(bound.node, path, bound.scope);
    const [declaration, ...merged] = symbol?.declarations ?? [];
    if (!symbol || !declaration) return undefined;
    const [first, second] = node.typeArguments ?? [];
    if (this.#checker.resolveName(symbol.name, undefined, ts.SymbolFlags.Type, false) === symbol && first) {
      if (symbol.name === "Readonly") return this.#schemaOf(first, path, scope);
      if (/^(Readonly)?Array$/.test(symbol.name))
        return { type: "array", items: this.#schemaOf(first, `${path}[]`, scope) };
      if (symbol.name === "Record" && second && first.kind === ts.SyntaxKind.StringKeyword)
        return { type: "object", additionalProperties: this.#schemaOf(second, `${path}[key]`, scope) };
      return undefined;
    }

    const inner = this.#scopeOf(declaration, node, scope);
    if (ts.isInterfaceDeclaration(declaration)) {
      const type = this.#checker.getDeclaredTypeOfSymbol(symbol);
      return declaration.heritageClauses || merged.length > 0
        ? undefined
        : this.#writer.plainObjectOf(type, node, path, inner);
    }
    // A variable may have the name of the type, as in `type User = z.infer<typeof User>`.
    const alias = symbol.declarations?.find(
      (it) => ts.isTypeAliasDeclaration(it) || ts.isJSDocTypedefTag(it),
    );
    const aliased = alias && annotationOf(alias);
    return aliased && this.#schemaOf(aliased, path, this.#scopeOf(alias, node, scope));
  }

  #scopeOf(declaration: ts.Node, use: ts.NodeWithTypeArguments, scope: Scope | undefined): Scope | undefined {
    const { typeParameters } = declaration as ts.InterfaceDeclaration;
    const bindings = typeParameters?.flatMap(({ name, default: preset }, index) => {
      const node = use.typeArguments?.[index] ?? preset;
      return node ? [[this.#checker.getSymbolAtLocation(name), { node, scope }] as const] : [];
    });
    return bindings && new Map(bindings);
  }
}

export function rulesLost(node: ts.Node, path: string): Mistake {
  return Mistake.at(
    node,
    `the type of ${path} is made from a schema in a way that would lose the schema's rules. Make a schema of exactly ` +
      "this value, as with `.pick`, `.partial` or `.extend`, and write its type as `z.infer<typeof ThatSchema>`.",
  );
}

/** The type that is written for a declaration, in TypeScript or in a doc comment. */
export function annotationOf(declaration: ts.Node): ts.TypeNode | undefined {
  const { type, typeExpression } = declaration as { type?: ts.TypeNode; typeExpression?: ts.TypeNode };
  const inTag =
    typeExpression && ts.isJSDocTypeExpression(typeExpression) ? typeExpression.type : typeExpression;
  return type ?? inTag ?? ts.getJSDocType(declaration);
}

/** Whether the node allows the same values in JSON as the type within it. */
function isWrapper(node: ts.TypeNode): node is ts.TypeNode & { type: ts.TypeNode } {
  return (
    ts.isParenthesizedTypeNode(node) ||
    ts.isJSDocOptionalType(node) ||
    (ts.isNamedTupleMember(node) && !node.questionToken && !node.dotDotDotToken) ||
    (ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.ReadonlyKeyword)
  );
}
