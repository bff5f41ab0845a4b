// Finds the locales and the options of `Intl` that a plugin's code may use.

import ts from "typescript";
import { DEFAULT_LOCALE, type Options } from "../../engine/intl/locale.js";

/** What is included for a plugin that may take its locale from elsewhere. */
const COMMON_LOCALES =
  "en-AU en-CA en-GB en-IN de de-DE es es-ES es-MX fr fr-FR it-IT ja ja-JP ko-KR nl-NL pt-BR ru-RU zh-CN".split(
    " ",
  );
const LOCALE = /(?<=["'`])[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Za-z]{2}|-\d{3})?(-u(-\w+)+)?(?=["'`])/g;

/** For each option, the values that are tried if the source does not spell one out. */
export type Choices = Record<string, unknown[]>;

/** An object literal: the literal values of each member, which are none if it is computed. */
export interface Literal {
  members: Map<string, unknown[]>;
  /** Whether it is a part of options that are put together at run time. */
  isPartial: boolean;
  isOfPackage: boolean;
}

/** The locales that the source has as strings, and those together with the common ones if it may take others. */
export function localesIn(source: string): { named: string[]; likely: string[] } {
  const strings = (source.match(LOCALE) ?? []).filter((it) =>
    attempt(() => Intl.NumberFormat.supportedLocalesOf(it).length),
  );
  const named = [...new Set([DEFAULT_LOCALE, "en", ...strings])].sort();
  const isOpen = /(?<!to)locale(?!Compare)|\blang(uage)?\b/i.test(source);
  return { named, likely: [...new Set([...named, ...(isOpen ? COMMON_LOCALES : [])])] };
}

/** The result of `work`, unless `Intl` refuses its locale or options. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof RangeError || error instanceof TypeError) return undefined;
    throw error;
  }
}

export function literalsIn(code: string): Literal[] {
  const file = ts.createSourceFile("plugin.js", code, ts.ScriptTarget.Latest);
  const constants = constantsIn(file);
  const valuesAt = (node: ts.Expression) =>
    valuesOf((ts.isIdentifier(node) && constants.get(node.text)) || node);
  const literals: Literal[] = [];
  let isOfPackage = false;
  function visit(node: ts.Node, isSpread: boolean): void {
    if (ts.isObjectLiteralExpression(node)) {
      const members = node.properties.flatMap((it): [string, unknown[]][] => {
        if (!it.name || !("text" in it.name)) return [];
        return [[it.name.text, ts.isPropertyAssignment(it) ? valuesAt(it.initializer) : []]];
      });
      literals.push({
        members: new Map(members),
        isPartial: isSpread || node.properties.some(ts.isSpreadAssignment),
        isOfPackage,
      });
    } else if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken) {
      const { left, right } = node;
      if (ts.isPropertyAccessExpression(left)) {
        literals.push({
          members: new Map([[left.name.text, valuesAt(right)]]),
          isPartial: true,
          isOfPackage,
        });
      }
    }
    ts.forEachChild(node, (child) => visit(child, isSpread || ts.isSpreadAssignment(node)));
  }
  for (const statement of file.statements) {
    // esbuild puts a module's path in a comment before its statements.
    const path = code.slice(statement.pos, statement.getStart(file)).match(/^\/\/ .+\.\w+$/m)?.[0];
    if (path) isOfPackage = path.includes("node_modules/");
    visit(statement, false);
  }
  return literals;
}

/** The value of each name that is given one only once. */
function constantsIn(file: ts.SourceFile): Map<string, ts.Expression | undefined> {
  const constants = new Map<string, ts.Expression | undefined>();
  function bind(name: ts.Node, value?: ts.Expression): void {
    if (ts.isIdentifier(name)) constants.set(name.text, constants.has(name.text) ? undefined : value);
  }
  function visit(node: ts.Node): void {
    if (ts.isVariableDeclaration(node)) bind(node.name, node.initializer);
    else if (ts.isParameter(node) || ts.isBindingElement(node)) bind(node.name);
    else if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken)
      bind(node.left);
    ts.forEachChild(node, visit);
  }
  visit(file);
  return constants;
}

function valuesOf(node: ts.Expression): unknown[] {
  if (ts.isStringLiteralLike(node)) return [node.text];
  if (ts.isNumericLiteral(node)) return [Number(node.text)];
  if (ts.isVoidExpression(node)) return [undefined];
  if (node.kind === ts.SyntaxKind.TrueKeyword) return [true];
  if (node.kind === ts.SyntaxKind.FalseKeyword) return [false];
  const branches = ts.isConditionalExpression(node) ? [node.whenTrue, node.whenFalse].map(valuesOf) : [[]];
  return branches.every((it) => it.length > 0) ? branches.flat() : [];
}

/** The options that the literals may stand for. Guesses at computed values and at merges end at `most`. */
export function variantsOf(literals: Literal[], choices: Choices, most = 1000): Options[] {
  const found = literals
    .map((it) => ({ ...it, options: expand(it, choices, most) }))
    .sort((a, b) => a.options.length - b.options.length);
  const [own, others] = [found.filter((it) => !it.isOfPackage), found.filter((it) => it.isOfPackage)];

  /** Adds each literal's options to `known`, and merges each partial one with all of them. */
  function combine(group: typeof found, known: Options[] = [{}]): Options[] {
    const variants = new Map<string, Options>();
    const add = (options: Options) => variants.set(JSON.stringify(options, Object.keys(choices)), options);
    known.forEach(add);
    for (const { options } of group) {
      if (options.length === 1 || variants.size + options.length <= most) options.forEach(add);
    }
    for (const part of group.flatMap(({ options, isPartial }) => (isPartial ? options : []))) {
      for (const other of [...variants.values()]) if (variants.size < most) add({ ...other, ...part });
    }
    return [...variants.values()];
  }

  // The guesses for packages must not take the room of those for the author's code, which may also build on them.
  return combine(
    own.filter((it) => it.isPartial),
    [...combine(own), ...combine(others)],
  );
}

function expand({ members }: Literal, choices: Choices, most: number): Options[] {
  const known = Object.keys(choices).filter((name) => members.has(name));
  const isSpelled = (name: string) => members.get(name)?.some((it) => choices[name]?.includes(it));
  // Data such as `{ year, month, day }` is not options.
  const isOptions = known.some((name) => isSpelled(name) || /[A-Z]|12|numeric|collation/.test(name));
  if (!isOptions) return [];
  let variants: Options[] = [{}];
  for (const name of known) {
    const spelled = members.get(name) ?? [];
    const values = spelled.length > 0 ? spelled : [undefined, ...(choices[name] ?? [])];
    variants = variants.flatMap((it) => values.map((value) => ({ ...it, [name]: value })));
    if (variants.length > most) return [];
  }
  return variants;
}
