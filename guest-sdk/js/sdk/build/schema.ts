// Derives JSON Schemas from the compiler's types.

import ts from "typescript";
import { BIGINT, BYTES, READ_AS, type Schema } from "../component/schemas/schema.js";
import { documented } from "./comments.js";
import { InferredWriter, type Scope } from "./inferred.js";
import { Mistake } from "./mistake.js";
import type { SchemaFinder } from "./sources.js";
import { unionOf } from "./union.js";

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
const EXPECTED =
  "Use strings, numbers, booleans, null, bigint, Uint8Array, and arrays and plain objects of them.";
const ADVICE = new Map([
  ["ArrayBuffer", "Use a Uint8Array."],
  ["Buffer", "Take a Uint8Array, and give it to Buffer.from."],
  ["Date", "Use a string, such as that of toISOString()."],
  ["Map", "Use a Record."],
  ["Set", "Use an array."],
]);

/** Writes one schema. Types are written out in place, which models follow best. Recursive ones get a `$ref`. */
export class SchemaWriter {
  readonly #checker: ts.TypeChecker;
  readonly #isResult: boolean;
  readonly #inferred: InferredWriter | undefined;
  readonly #inProgress = new Set<ts.Type>();
  readonly #recursiveNames = new Map<ts.Type, string>();
  readonly #definitions: Record<string, Schema> = {};

  /** With `finder`, a type that is inferred from a library's schema gets a placeholder for that schema. */
  constructor(checker: ts.TypeChecker, side: "arguments" | "result", finder?: SchemaFinder) {
    this.#checker = checker;
    this.#isResult = side === "result";
    this.#inferred = finder && new InferredWriter(checker, finder, this);
  }

  /** Adds the definitions that `root` refers to. */
  finish(root: Schema): Schema {
    return this.#recursiveNames.size > 0 ? { ...root, $defs: this.#definitions } : root;
  }

  /** Returns a type's schema. An error is reported at `node`, and names the value as `path`. */
  schemaOf(type: ts.Type, node: ts.Node, path: string): Schema {
    return this.#anyOf(alternatives(type), node, path);
  }

  /** Returns the whole schema of a type of arguments, with its own definitions. */
  standaloneSchemaOf(type: ts.Type, node: ts.Node, path: string): Schema {
    const writer = new SchemaWriter(this.#checker, "arguments");
    return writer.finish(writer.schemaOf(type, node, path));
  }

  /** The schema of a parameter whose type comes from a library's schema, if it does. */
  inferredOf(symbol: ts.Symbol, path: string): Schema | undefined {
    return this.#inferred?.memberOf(symbol, path);
  }

  memberOf(symbol: ts.Symbol, node: ts.Node, path: string, scope?: Scope): Member {
    const types = alternatives(this.#checker.getTypeOfSymbol(symbol));
    const present = types.filter((type) => !(type.flags & ABSENT));
    // `undefined` is also a value of `unknown`, and JSON leaves it out.
    const mayVanish = this.#isResult && types.some((it) => it.flags & (TypeFlags.Any | TypeFlags.Unknown));
    const schema = this.#inferred?.memberOf(symbol, path, scope) ?? this.#anyOf(present, node, path);
    return {
      name: symbol.name,
      schema: documented(schema, symbol, this.#checker),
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
    return this.unionOf(
      possible.map((type) => this.#scalar(type) ?? this.#compound(type, node, path)),
      node,
      path,
    );
  }

  unionOf(schemas: Schema[], node: ts.Node, path: string): Schema {
    const strings = schemas.filter((it) => it.type === "string" && !it.enum);
    if (!this.#isResult && strings.some((it) => it[READ_AS]) && strings.some((it) => !it[READ_AS])) {
      throw Mistake.at(
        node,
        `${path} may be a string or bytes, which are the same in JSON. Take one of them.`,
      );
    }
    return unionOf(schemas);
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
    if (type.flags & (this.#isResult ? TypeFlags.BigIntLike : TypeFlags.BigInt)) return BIGINT;
    const name = type.getSymbol()?.name;
    if ((name === "Uint8Array" || (name === "Buffer" && this.#isResult)) && type.getProperty("subarray"))
      return BYTES;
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
    const schema = this.#list(type, node, path) ?? this.plainObjectOf(type, node, path);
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
    if (isArray) return { type: "array", items: items[0] ?? {} };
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

  plainObjectOf(type: ts.Type, node: ts.Node, path: string, scope?: Scope): Schema {
    if (!isPlainObject(type, this.#checker)) {
      const shown = this.#checker.typeToString(type);
      const advice = ADVICE.get(type.getSymbol()?.name ?? shown) ?? EXPECTED;
      throw Mistake.at(node, `${path} has the type ${shown}, which JSON cannot express. ${advice}`);
    }
    const members = type.getProperties().map((it) => this.memberOf(it, node, `${path}.${it.name}`, scope));
    const [byString, byNumber] = [type.getStringIndexType(), type.getNumberIndexType()];
    const values = byString ?? byNumber;
    if (!values) return this.objectOf(members);
    const declared = this.#checker.getIndexInfosOfType(type).find((it) => it.type === values)?.declaration;
    const inferred = declared && this.#inferred?.annotationOf(declared.type, `${path}[key]`, scope);
    return {
      ...(members.length > 0 ? this.objectOf(members) : { type: "object" }),
      ...(!byString && members.length === 0 && { propertyNames: { pattern: "^-?[0-9]+(\\.[0-9]+)?$" } }),
      additionalProperties: inferred ?? this.schemaOf(values, node, `${path}[key]`),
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
