// Derives the schema of a tool's arguments from its function's parameters.

import ts from "typescript";
import { PLACEHOLDER, type Schema } from "../component/schemas/schema.js";
import { defaultOf, prose } from "./comments.js";
import { annotationOf, rulesLost } from "./inferred.js";
import { Mistake } from "./mistake.js";
import { isPlainObject, type Member, SchemaWriter } from "./schema.js";
import type { SchemaFinder } from "./sources.js";

/** What a parameter is given: the context, all of the arguments as an object, or one of them. */
export type Input = "context" | "arguments" | { argument: string };

/** What all functions of a plugin are read with. */
export interface Reader {
  checker: ts.TypeChecker;
  contextType: ts.Type;
  finder: SchemaFinder | undefined;
}

export function readParameters(
  signature: ts.Signature,
  { checker, contextType, finder }: Reader,
  tool: ts.Node,
): { inputs: Input[]; schema: Schema } {
  const writer = new SchemaWriter(checker, "arguments", finder);
  const isContext = (it: ts.Symbol) => checker.getTypeOfSymbol(it).getNonNullableType() === contextType;
  const members: Member[] = [];
  let whole: Schema | undefined;

  const inputs = signature.parameters.map((symbol): Input => {
    if (isContext(symbol)) return "context";
    const node = symbol.valueDeclaration;
    if (!node || !ts.isParameter(node) || node.dotDotDotToken) {
      throw Mistake.at(node ?? tool, "a tool cannot have a rest parameter. Take an array.");
    }
    if (finder && isTypedElsewhere(symbol, node, checker) && finder.isDerived(tool)) {
      throw rulesLost(tool, `'${node.name.getText()}'`);
    }
    if (ts.isIdentifier(node.name)) {
      const member = withDefault(
        writer.memberOf(symbol, node, `'${symbol.name}'`),
        node.initializer,
        checker,
      );
      members.push({ ...member, isRequired: member.isRequired && !checker.isOptionalParameter(node) });
      return { argument: symbol.name };
    }
    if (signature.parameters.some((other) => other !== symbol && !isContext(other))) {
      throw Mistake.at(
        node,
        "a destructured parameter must be the only one, apart from a Context. Give it a name.",
      );
    }
    whole = destructured(symbol, node, writer, checker);
    return "arguments";
  });
  return { inputs, schema: writer.finish(whole ?? writer.objectOf(members)) };
}

/** Whether the parameter's type is not the one written at it, but comes from a generic type or from its context. */
function isTypedElsewhere(
  symbol: ts.Symbol,
  node: ts.ParameterDeclaration,
  checker: ts.TypeChecker,
): boolean {
  const written = annotationOf(node);
  if (!written) return !node.initializer;
  const [actual, declared] = [checker.getTypeOfSymbol(symbol), checker.getTypeFromTypeNode(written)];
  return actual.getNonNullableType() !== declared.getNonNullableType();
}

function withDefault(
  member: Member,
  initializer: ts.Expression | undefined,
  checker: ts.TypeChecker,
): Member {
  if (!initializer) return member;
  const placeholder = member.schema[PLACEHOLDER];
  const schema = {
    ...member.schema,
    ...defaultOf(initializer, checker),
    ...(placeholder && { [PLACEHOLDER]: { ...placeholder, hasDefault: true } }),
  };
  return { name: member.name, schema, isRequired: false };
}

function destructured(
  parameter: ts.Symbol,
  node: ts.ParameterDeclaration,
  writer: SchemaWriter,
  checker: ts.TypeChecker,
): Schema {
  const [pattern, type] = [node.name, checker.getTypeOfSymbol(parameter).getNonNullableType()];
  const inferred = writer.inferredOf(parameter, "the parameter");
  const isFixed = isPlainObject(type, checker) && checker.getIndexInfosOfType(type).length === 0;
  if (!ts.isObjectBindingPattern(pattern) || !(isFixed || inferred?.[PLACEHOLDER])) {
    throw Mistake.at(node, "a destructured parameter must be one object with fixed members. Give it a name.");
  }
  const amended = (member: Member): Member => {
    const element = pattern.elements.find((it) => (it.propertyName ?? it.name).getText() === member.name);
    const description = describedByTag(node.parent, member.name);
    const schema = { ...member.schema, ...(description && { description }) };
    return withDefault({ ...member, schema }, element?.initializer, checker);
  };
  const memberOf = (symbol: ts.Symbol): Member => {
    const { name } = symbol;
    if (!inferred) return writer.memberOf(symbol, node, `'${name}'`);
    const { properties = {}, required = [] } = inferred;
    return { name, schema: properties[name] ?? {}, isRequired: required.includes(name) };
  };
  const schema = writer.objectOf(type.getProperties().map(memberOf).map(amended));
  // Beside a placeholder, the members hold only what the function adds to the library's schema.
  return inferred?.[PLACEHOLDER] ? { ...schema, ...inferred } : schema;
}

/** The text of `@param name` or `@param options.name`, which the compiler does not give to a member. */
function describedByTag(tool: ts.Node, name: string): string {
  const tags = ts.getJSDocTags(tool).filter(ts.isJSDocParameterTag);
  const tag = tags.find((it) => (ts.isIdentifier(it.name) ? it.name : it.name.right).text === name);
  return prose(ts.getTextOfJSDocComment(tag?.comment));
}
