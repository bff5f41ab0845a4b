// Derives JSON Schemas from the compiler's types.

import ts from "typescript";
import { documented } from "./comments.js";
import { Mistake } from "./mistake.js";
import { unionOf } from "./union.js";

export interface Schema {
  type?: string | string[];
  enum?: unknown[];
  [keyword: string]: unknown;
}

/** A parameter, or a member of an object. */
export interface Member {
  name: string;
  schema: Schema;
  isRequired: boolean;
}

const { TypeFlags } = ts;
const ABSENT = TypeFlags.Undefined | TypeFlags.Void;
/** Deeper than this, a generic type is taken to grow without end. */
const MAX_DEPTH = 32;
const EXPECTED = "Use strings, numbers, booleans, null, and arrays and plain objects of them.";
const ADVICE = new Map([
  ["bigint", "Use a number, or a string of digits."],
  ["Date", "Use a string, such as that of toISOString()."],
  ["Map", "Use a Record."],
  ["Set", "Use an array."],
  ["Uint8Array", "Use a string in base64, or send bytes with context.attach."],
]);

/** Writes one schema. Types are written out in place, which models follow best. Recursive ones get a `$ref`. */
export class SchemaWriter {
  readonly #checker: ts.TypeChecker;
  readonly #isResult: boolean;
  readonly #inProgress = new Set<ts.Type>();
  readonly #recursiveNames = new Map<ts.Type, string>();
  readonly #definitions: Record<string, Schema> = {};

  constructor(checker: ts.TypeChecker, side: "arguments" | "result") {
    this.#checker = checker;
    this.#isResult = side === "result";
  }

  /** Adds the definitions that `root` refers to. */
  finish(root: Schema): Schema {
    return this.#recursiveNames.size > 0 ? { ...root, $defs: this.#definitions } : root;
  }

  /** Returns a type's schema. An error is reported at `node`, and names the value as `path`. */
  schemaOf(type: ts.Type, node: ts.Node, path: string): Schema {
    return this.#anyOf(alternatives(type), node, path);
  }

  memberOf(symbol: ts.Symbol, node: ts.Node, path: string): Member {
    const types = alternatives(this.#checker.getTypeOfSymbol(symbol));
    const present = types.filter((type) => !(type.flags & ABSENT));
    // `undefined` is also a value of `unknown`, and JSON leaves it out.
    const mayVanish = this.#isResult && types.some((it) => it.flags & (TypeFlags.Any | TypeFlags.Unknown));
    return {
      name: symbol.name,
      schema: documented(this.#anyOf(present, node, path), symbol, this.#checker),
      isRequired: !(symbol.flags & ts.SymbolFlags.Optional) && present.length === types.length && !mayVanish,
    };
  }

  objectOf(members: Member[]): Schema {
    const required = members.filter((member) => member.isRequired).map((member) => member.name);
    return {
      type: "object",
      properties: Object.fromEntries(members.map((member) => [member.name, member.schema])),
      ...(required.length > 0 && { required }),
      // A value may have more members than its type tells of, which must not fail a call.
      ...(!this.#isResult && { additionalProperties: false }),
    };
  }

  #anyOf(types: readonly ts.Type[], node: ts.Node, path: string): Schema {
    const possible = types.filter((type) => this.#isResult || !(type.flags & ABSENT));
    return unionOf(possible.map((type) => this.#scalar(type) ?? this.#compound(type, node, path)));
  }

  #scalar(type: ts.Type): Schema | undefined {
    if (type.isStringLiteral() || type.isNumberLiteral())
      return { type: typeof type.value, enum: [type.value] };
    if (type.flags & TypeFlags.BooleanLiteral) {
      return { type: "boolean", enum: [this.#checker.typeToString(type) === "true"] };
    }
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
    if (type.flags & (this.#isResult ? TypeFlags.StringLike : TypeFlags.String)) return { type: "string" };
    if (type.flags & TypeFlags.NumberLike) return { type: "number" };
    if (type.flags & (TypeFlags.Null | ABSENT)) return { type: "null" };
    if (type.flags & TypeFlags.NonPrimitive) return { type: "object" };
    // A brand, as in `string & { brand: "id" }`, exists for the compiler alone.
    if (type.isIntersection())
      return type.types.map((it) => this.#scalar(it)).find((it) => it?.type !== "object" && it);
    return undefined;
  }

  #compound(type: ts.Type, node: ts.Node, path: string): Schema {
    if (this.#inProgress.has(type) || this.#recursiveNames.has(type))
      return { $ref: `#/$defs/${this.#nameOf(type)}` };
    if (this.#inProgress.size >= MAX_DEPTH) {
      throw Mistake.at(
        node,
        `this type is over ${MAX_DEPTH} levels deep. A recursive type must repeat unchanged.`,
      );
    }
    this.#inProgress.add(type);
    const schema = this.#list(type, node, path) ?? this.#object(type, node, path);
    this.#inProgress.delete(type);
    const name = this.#recursiveNames.get(type);
    if (!name) return schema;
    this.#definitions[name] = schema;
    return { $ref: `#/$defs/${name}` };
  }

  #nameOf(type: ts.Type): string {
    let name = this.#recursiveNames.get(type);
    if (name) return name;
    const declared = (type.aliasSymbol ?? type.getSymbol())?.name ?? "";
    name = /^[A-Za-z]\w*$/.test(declared) ? declared : "Type";
    while ([...this.#recursiveNames.values()].includes(name)) name += "_";
    this.#recursiveNames.set(type, name);
    return name;
  }

  #list(type: ts.Type, node: ts.Node, path: string): Schema | undefined {
    const isArray = this.#checker.isArrayType(type);
    if (!isArray && !this.#checker.isTupleType(type)) return undefined;
    const elements = this.#checker.getTypeArguments(type as ts.TypeReference);
    const items = elements.map((element, index) =>
      this.schemaOf(element, node, `${path}[${isArray ? "" : index}]`),
    );
    if (isArray) return { type: "array", items: items[0] };
    const { fixedLength, minLength } = (type as ts.TupleTypeReference).target;
    const [rest, ...afterRest] = items.slice(fixedLength);
    if (afterRest.length > 0) throw Mistake.at(node, `${path} is a tuple whose rest element must come last.`);
    return {
      type: "array",
      ...(fixedLength > 0 && { prefixItems: items.slice(0, fixedLength) }),
      minItems: minLength,
      ...(rest ? { items: rest } : { maxItems: fixedLength }),
    };
  }

  #object(type: ts.Type, node: ts.Node, path: string): Schema {
    if (!isPlainObject(type, this.#checker)) {
      const shown = this.#checker.typeToString(type);
      const advice = ADVICE.get(type.getSymbol()?.name ?? shown) ?? EXPECTED;
      throw Mistake.at(node, `${path} has the type ${shown}, which JSON cannot express. ${advice}`);
    }
    const members = type.getProperties().map((it) => this.memberOf(it, node, `${path}.${it.name}`));
    const [byString, byNumber] = [type.getStringIndexType(), type.getNumberIndexType()];
    const values = byString ?? byNumber;
    if (!values) return this.objectOf(members);
    return {
      ...(members.length > 0 ? this.objectOf(members) : { type: "object" }),
      ...(!byString && members.length === 0 && { propertyNames: { pattern: "^-?[0-9]+(\\.[0-9]+)?$" } }),
      additionalProperties: this.schemaOf(values, node, `${path}[key]`),
    };
  }
}

/** Whether the type is only data, under names or under any string or number. */
export function isPlainObject(type: ts.Type, checker: ts.TypeChecker): boolean {
  if (type.isIntersection()) return type.types.every((part) => isPlainObject(part, checker));
  const isMethod = (member: ts.Symbol) => member.flags & ts.SymbolFlags.Method;
  const hasPlainKey = (index: ts.IndexInfo) => index.keyType.flags & (TypeFlags.String | TypeFlags.Number);
  return (
    Boolean(type.flags & TypeFlags.Object) &&
    !((type.getSymbol()?.flags ?? 0) & ts.SymbolFlags.Class) &&
    type.getCallSignatures().length + type.getConstructSignatures().length === 0 &&
    !type.getProperties().some(isMethod) &&
    checker.getIndexInfosOfType(type).every(hasPlainKey)
  );
}

function alternatives(type: ts.Type): readonly ts.Type[] {
  if (type.flags & TypeFlags.Never) return [];
  return type.isUnion() ? type.types : [type];
}
