// Finds the schemas, of Zod or another library, from which types are inferred. The compiler keeps nothing of a schema
// in the type that `z.infer` gives, so this follows what is written in the source.

import ts from "typescript";
import { Mistake } from "./mistake.js";

/** Where a schema's value is: a variable of `file`, or an export of a module that `file` imports. */
export interface Source {
  file: string;
  module?: string;
  /** The name of the variable or export, and those of the members that lead from it to the schema. */
  names: string[];
}

/** A type such as `z.infer<typeof S>`, `v.InferInput<typeof S>` or `typeof S.infer`. */
export interface Inference {
  index: number;
  isInput: boolean;
  schemaType: ts.Type;
}

/** A member that only the schemas of some library have: Standard Schema, an older Zod, and TypeBox. */
const MARKS = [["~standard"], ["_def", "safeParseAsync"], ["static", "params"], ["~kind"]];
const MARK_IN_TEXT = /~standard|safeParseAsync|~kind|static: unknown/;
const INPUT_OPERATOR = /\b(_?input|InferInput|inferIn)["']?$/;

export class SchemaFinder {
  readonly sources: Source[] = [];
  readonly #program: ts.Program;
  readonly #checker: ts.TypeChecker;
  readonly #isDerived = new Map<ts.Node, boolean>();

  /** Returns nothing for a program that has no schema library, which then takes no time to search. */
  static of(program: ts.Program): SchemaFinder | undefined {
    const files = program.getSourceFiles().filter((file) => !program.isSourceFileDefaultLibrary(file));
    return files.some((file) => MARK_IN_TEXT.test(file.text)) ? new SchemaFinder(program) : undefined;
  }

  private constructor(program: ts.Program) {
    this.#program = program;
    this.#checker = program.getTypeChecker();
  }

  /** Whether the type comes from a schema. One that only has such members does not, unless it picks among them. */
  isDerived(node: ts.Node): boolean {
    const isSchema = (it: ts.Node) => this.#isSchemaAt(it);
    const picks = (it: ts.Node) =>
      ts.isIndexedAccessTypeNode(it) ||
      ts.isInferTypeNode(it) ||
      ts.isPropertyAccessExpression(it) ||
      ts.isBindingElement(it);
    const answer =
      this.#isDerived.get(node) ?? this.#reaches(node, isSchema, this.#reaches(node, picks, false));
    this.#isDerived.set(node, answer);
    return answer;
  }

  /** Whether `test` holds for a node within this one, or within a declaration that it leads to. */
  #reaches(start: ts.Node, test: (node: ts.Node) => boolean, entersMembers: boolean): boolean {
    const declarations = new Set([start]);
    const visit = (node: ts.Node, isStart: boolean): boolean => {
      if (test(node)) return true;
      if (isMember(node) && !entersMembers) return false;
      if (ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.KeyOfKeyword) return false;
      // A function's body matters only to the type that is inferred for its result.
      if (ts.isFunctionLike(node.parent) && node === bodyOf(node.parent) && (isStart || node.parent.type))
        return false;
      if (ts.isIdentifier(node)) for (const it of this.#declarationsOf(node)) declarations.add(it);
      const inComment =
        ts.isVariableDeclaration(node) || ts.isParameter(node) ? ts.getJSDocType(node) : undefined;
      return Boolean(
        (inComment && visit(inComment, isStart)) || ts.forEachChild(node, (it) => visit(it, isStart)),
      );
    };
    // The loop also visits the declarations that are added while it runs.
    for (const node of declarations) if (visit(node, node === start)) return true;
    return false;
  }

  #declarationsOf(name: ts.Identifier): ts.Node[] {
    // A schema may have the name of a type that is written by hand.
    const isType =
      ts.isPartOfTypeNode(name) ||
      ts.isTypeAliasDeclaration(name.parent) ||
      ts.isInterfaceDeclaration(name.parent);
    const isSearched = (it: ts.Node) =>
      !(isType && ts.isVariableDeclaration(it)) &&
      !ts.isSourceFile(it) &&
      !ts.isModuleDeclaration(it) &&
      !this.#program.isSourceFileDefaultLibrary(it.getSourceFile());
    return symbolAt(name, this.#checker)?.declarations?.filter(isSearched) ?? [];
  }

  #isSchemaAt(node: ts.Node): boolean {
    const hasType = ts.isIdentifier(node) || ts.isCallExpression(node) || ts.isImportTypeNode(node);
    return hasType && this.#isSchema(this.#checker.getTypeAtLocation(node));
  }

  #isSchema(type: ts.Type): boolean {
    const apparent = this.#checker.getApparentType(type);
    return MARKS.some((names) => names.every((name) => apparent.getProperty(name)));
  }

  /** Recognises a type that is exactly the output or the input of one schema, and adds that schema to `sources`. */
  inferenceAt(node: ts.TypeNode): Inference | undefined {
    const query = this.#queryIn(node);
    const names = query ? namesOf(query.exprName) : [];
    const count = names.findLastIndex((it) => this.#isSchemaAt(it)) + 1;
    const [first, last] = [names[0], names[count - 1]];
    if (!first || !last) return undefined;
    const schemaType = this.#checker.getTypeAtLocation(last);
    const isInput = [operatorOf(node), names[count]?.text].some((it) => INPUT_OPERATOR.test(it ?? ""));
    const [expected, type] = [this.typeOf(schemaType, isInput), this.#checker.getTypeFromTypeNode(node)];
    if (!expected) {
      throw Mistake.at(
        node,
        `${last.text} is no Standard Schema, so its rules cannot be checked. Use one, such as Zod.`,
      );
    }
    const isSame =
      this.#checker.isTypeAssignableTo(type, expected) && this.#checker.isTypeAssignableTo(expected, type);
    if (!isSame) return undefined;
    const members = names.slice(1, count).map((it) => it.text);
    return { index: this.sources.push(this.#sourceOf(first, members)) - 1, isInput, schemaType };
  }

  /** The type of what a schema accepts, or of what it gives. */
  typeOf(schemaType: ts.Type, isInput: boolean): ts.Type | undefined {
    const side = isInput ? "input" : "output";
    const member = (type: ts.Type | undefined, name: string) => {
      const symbol = type?.getNonNullableType().getProperty(name);
      return symbol && this.#checker.getTypeOfSymbol(symbol);
    };
    return member(schemaType, `_${side}`) ?? ["~standard", "types", side].reduce(member, schemaType);
  }

  /** The `typeof` to which the type applies one operator, if any. */
  #queryIn(node: ts.TypeNode): ts.TypeQueryNode | undefined {
    if (ts.isTypeQueryNode(node)) return node;
    const operands = ts.isIndexedAccessTypeNode(node)
      ? [node.objectType]
      : ((node as ts.NodeWithTypeArguments).typeArguments ?? []);
    let operand = operands.length === 1 ? operands[0] : undefined;
    for (let isPlain = false; operand && !isPlain; ) {
      const alias =
        ts.isTypeReferenceNode(operand) && symbolAt(operand.typeName, this.#checker)?.declarations?.[0];
      if (ts.isParenthesizedTypeNode(operand)) operand = operand.type;
      else if (alias && ts.isTypeAliasDeclaration(alias) && !alias.typeParameters) operand = alias.type;
      else isPlain = true;
    }
    return operand && ts.isTypeQueryNode(operand) ? operand : undefined;
  }

  #sourceOf(name: ts.Identifier, members: string[]): Source {
    const file = name.getSourceFile();
    const declaration = this.#checker.getSymbolAtLocation(name)?.declarations?.[0];
    const imported = ts.findAncestor(
      declaration,
      (it) => ts.isImportDeclaration(it) || ts.isJSDocImportTag(it),
    );
    const isLocal = ts.findAncestor(
      declaration,
      (it) => ts.isBlock(it) || ts.isModuleBlock(it) || ts.isFunctionLike(it),
    );
    if (!declaration || isLocal || file.isDeclarationFile || declaration.getSourceFile() !== file) {
      throw Mistake.at(
        name,
        `the build cannot reach the schema ${name.text}. Declare or import it at the top level of one of your modules, and infer the type there.`,
      );
    }
    if (!imported) return { file: file.fileName, names: [name.text, ...members] };
    const module = ((imported as ts.ImportDeclaration).moduleSpecifier as ts.StringLiteral).text;
    const exported = ts.isImportSpecifier(declaration)
      ? (declaration.propertyName ?? declaration.name).text
      : "default";
    return {
      file: file.fileName,
      module,
      names: ts.isNamespaceImport(declaration) ? members : [exported, ...members],
    };
  }
}

/** The symbol that a name stands for, past any imports. */
export function symbolAt(name: ts.Node, checker: ts.TypeChecker): ts.Symbol | undefined {
  const symbol = checker.getSymbolAtLocation(name);
  return symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** Whether the node declares one member of an object's type, which is read from its own annotation. */
function isMember(node: ts.Node): boolean {
  const isInComment = ts.isJSDocPropertyLikeTag(node) && ts.isJSDocTypeLiteral(node.parent);
  return ts.isPropertySignature(node) || isInComment;
}

/** The name of the generic type that the node applies, or the index that it takes. */
function operatorOf(node: ts.TypeNode): string | undefined {
  if (ts.isTypeReferenceNode(node)) return node.typeName.getText();
  if (ts.isImportTypeNode(node)) return node.qualifier?.getText();
  return ts.isIndexedAccessTypeNode(node) ? node.indexType.getText() : undefined;
}

function bodyOf(declaration: ts.SignatureDeclaration): ts.Node | undefined {
  return "body" in declaration ? declaration.body : undefined;
}

function namesOf(name: ts.EntityName): ts.Identifier[] {
  return ts.isIdentifier(name) ? [name] : [...namesOf(name.left), name.right];
}
