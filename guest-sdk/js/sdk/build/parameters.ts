// Derives the schema of a tool's arguments from its function's parameters.

import ts from "typescript";
import { defaultOf, prose } from "./comments.js";
import { Mistake } from "./mistake.js";
import { isPlainObject, type Member, type Schema, SchemaWriter } from "./schema.js";
import type { Input } from "./tools.js";

export function readParameters(
  signature: ts.Signature,
  checker: ts.TypeChecker,
  contextType: ts.Type,
  tool: ts.Node,
): { inputs: Input[]; schema: Schema } {
  const writer = new SchemaWriter(checker, "arguments");
  const isContext = (it: ts.Symbol) => checker.getTypeOfSymbol(it).getNonNullableType() === contextType;
  const members: Member[] = [];

  const inputs = signature.parameters.map((symbol): Input => {
    if (isContext(symbol)) return "context";
    const node = symbol.valueDeclaration;
    if (!node || !ts.isParameter(node) || node.dotDotDotToken) {
      throw Mistake.at(node ?? tool, "a tool cannot have a rest parameter. Take an array.");
    }
    if (ts.isIdentifier(node.name)) {
      const member = writer.memberOf(symbol, node, `'${symbol.name}'`);
      const schema = { ...member.schema, ...defaultOf(node.initializer, checker) };
      const isOptional = node.initializer || checker.isOptionalParameter(node);
      members.push({ name: symbol.name, schema, isRequired: member.isRequired && !isOptional });
      return { argument: symbol.name };
    }
    if (signature.parameters.some((other) => other !== symbol && !isContext(other))) {
      throw Mistake.at(
        node,
        "a destructured parameter must be the only one, apart from a Context. Give it a name.",
      );
    }
    members.push(
      ...destructured(node, checker.getTypeOfSymbol(symbol).getNonNullableType(), writer, checker),
    );
    return "arguments";
  });
  return { inputs, schema: writer.finish(writer.objectOf(members)) };
}

function destructured(
  node: ts.ParameterDeclaration,
  type: ts.Type,
  writer: SchemaWriter,
  checker: ts.TypeChecker,
): Member[] {
  const pattern = node.name;
  const hasOpenKeys = checker.getIndexInfosOfType(type).length > 0;
  if (!ts.isObjectBindingPattern(pattern) || !isPlainObject(type, checker) || hasOpenKeys) {
    throw Mistake.at(node, "a destructured parameter must be one object with fixed members. Give it a name.");
  }
  return type.getProperties().map((symbol) => {
    const member = writer.memberOf(symbol, node, `'${symbol.name}'`);
    const element = pattern.elements.find((it) => (it.propertyName ?? it.name).getText() === symbol.name);
    const description = describedByTag(node.parent, symbol.name);
    return {
      ...member,
      schema: {
        ...member.schema,
        ...(description && { description }),
        ...defaultOf(element?.initializer, checker),
      },
      isRequired: member.isRequired && !element?.initializer,
    };
  });
}

/** The text of `@param name` or `@param options.name`, which the compiler does not give to a member. */
function describedByTag(tool: ts.Node, name: string): string {
  const tags = ts.getJSDocTags(tool).filter(ts.isJSDocParameterTag);
  const tag = tags.find((it) => (ts.isIdentifier(it.name) ? it.name : it.name.right).text === name);
  return prose(ts.getTextOfJSDocComment(tag?.comment));
}
