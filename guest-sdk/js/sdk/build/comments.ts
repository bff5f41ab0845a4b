// What doc comments and default values add to a schema.

import ts from "typescript";
import { PLACEHOLDER, READ_AS, type Schema } from "../component/schemas/schema.js";
import { Mistake } from "./mistake.js";

/** The tags that are rules, by the type of value that each applies to. */
const RULES = new Map([
  ...["integer", "minimum", "maximum"].map((tag) => [tag, "number"] as const),
  ...["minLength", "maxLength", "pattern"].map((tag) => [tag, "string"] as const),
  ...["minItems", "maxItems"].map((tag) => [tag, "array"] as const),
]);

/** Returns a doc comment's text with wrapped lines joined. Paragraphs and lists stay. */
export function prose(parts: ts.SymbolDisplayPart[] | string | undefined): string {
  const text = typeof parts === "string" ? parts : ts.displayPartsToString(parts);
  return text
    .replaceAll("\r\n", "\n")
    .replace(/\{@link\s+([^}]*?)\s*\}/g, "$1")
    .replace(/^- (?!.*\n- )/s, "")
    .replace(/(?<=\S)\n(?![\s*-]|\d+\. )/g, " ")
    .trim();
}

/** The schema of a parameter or member, with its description and rules. */
export function documented(schema: Schema, symbol: ts.Symbol, checker: ts.TypeChecker): Schema {
  const description = prose(symbol.getDocumentationComment(checker));
  const tags = symbol.declarations?.flatMap((declaration) => ts.getJSDocTags(declaration)) ?? [];
  const rules = tags.map((tag) => ruleOf(tag, schema));
  return Object.assign({}, schema, description && { description }, ...rules);
}

function ruleOf(tag: ts.JSDocTag, schema: Schema): Schema {
  const name = tag.tagName.text;
  const subject = RULES.get(name);
  if (!subject) return {};
  const types = [schema.type ?? []].flat();
  if (schema[PLACEHOLDER])
    throw Mistake.at(tag, `this type comes from a schema, so @${name} belongs in that`);
  const isBigint = schema[READ_AS] === "bigint" && subject === "number";
  if (!isBigint && (schema[READ_AS] || !types.includes(subject))) {
    throw Mistake.at(tag, `@${name} is only for a value of type ${subject}`);
  }
  const text = ts.getTextOfJSDocComment(tag.comment)?.trim() ?? "";
  if (name === "integer") {
    return { type: types.length === 1 ? "integer" : types.map((it) => (it === "number" ? "integer" : it)) };
  }
  if (name === "pattern") return { pattern: text };
  if (isBigint && Math.abs(Number(text)) > Number.MAX_SAFE_INTEGER) {
    throw Mistake.at(tag, `@${name} would be rounded beyond 2^53. Check this bound in the function.`);
  }
  const isCount = subject !== "number";
  if (isCount ? /^\d+$/.test(text) : text && Number.isFinite(Number(text))) return { [name]: Number(text) };
  throw Mistake.at(tag, `expected a ${isCount ? "count" : "number"} after @${name}, as in \`@${name} 1\``);
}

/** The `default` keyword, if the initializer is a literal or a constant that names one. */
export function defaultOf(initializer: ts.Expression | undefined, checker: ts.TypeChecker): Schema {
  if (!initializer) return {};
  const type = checker.getTypeAtLocation(initializer);
  if (type.isStringLiteral() || type.isNumberLiteral()) return { default: type.value };
  if (type.flags & ts.TypeFlags.BooleanLiteral) return { default: checker.typeToString(type) === "true" };
  return type.flags & ts.TypeFlags.Null ? { default: null } : {};
}
