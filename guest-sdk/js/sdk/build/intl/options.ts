// Finds the locales and the options of `Intl` that a plugin's code may use.

import ts from "typescript";
import { DEFAULT_LOCALE, type Options } from "../../engine/intl/locale.js";

/** What is included for a plugin that may take its locale from elsewhere. */
const COMMON_LOCALES =
  "en-AU en-CA en-GB en-IN de de-DE es es-ES es-MX fr fr-FR it-IT ja ja-JP ko-KR nl-NL pt-BR ru-RU zh-CN".split(
    " ",
  );
const MAX_VARIANTS = 1200;

/** For each option, the values that are tried if the source does not spell one out. */
export type Choices = Record<string, unknown[]>;

/** An object literal: the literal values of each member, which are none if it is computed. */
export interface Literal {
  members: Map<string, unknown[]>;
  /** Whether it is a part of options that are put together at run time. */
  isPartial: boolean;
}

export function localesIn(source: string): string[] {
  const strings =
    source.match(/(?<=["'`])[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Za-z]{2}|-\d{3})?(-u(-\w+)+)?(?=["'`])/g) ?? [];
  const isOpen = /(?<!to)locale(?!Compare)|\blang(uage)?\b/i.test(source);
  const named = strings.filter((it) => attempt(() => Intl.NumberFormat.supportedLocalesOf(it).length));
  return [...new Set([DEFAULT_LOCALE, "en", ...named, ...(isOpen ? COMMON_LOCALES : [])])].sort();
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
  const literals: Literal[] = [];
  function visit(node: ts.Node, isSpread: boolean): void {
    if (ts.isObjectLiteralExpression(node)) {
      const members = node.properties.flatMap((it): [string, unknown[]][] => {
        if (!it.name || !("text" in it.name)) return [];
        return [[it.name.text, ts.isPropertyAssignment(it) ? valuesOf(it.initializer) : []]];
      });
      literals.push({
        members: new Map(members),
        isPartial: isSpread || node.properties.some(ts.isSpreadAssignment),
      });
    } else if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken) {
      const { left, right } = node;
      if (ts.isPropertyAccessExpression(left)) {
        literals.push({ members: new Map([[left.name.text, valuesOf(right)]]), isPartial: true });
      }
    }
    ts.forEachChild(node, (child) => visit(child, isSpread || ts.isSpreadAssignment(node)));
  }
  visit(ts.createSourceFile("plugin.js", code, ts.ScriptTarget.Latest), false);
  return literals;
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

/** The options that the literals may stand for. The empty options come first. */
export function variantsOf(literals: Literal[], choices: Choices): Options[] {
  const found = literals.map((literal) => ({ ...literal, variants: expand(literal, choices) }));
  const whole = found.flatMap(({ variants }) => variants);
  const variants = new Map([{}, ...whole].map((it) => [JSON.stringify(it), it]));
  for (const part of found.flatMap(({ variants, isPartial }) => (isPartial ? variants : []))) {
    for (const other of [...variants.values()]) {
      const merged = { ...other, ...part };
      if (variants.size < MAX_VARIANTS) variants.set(JSON.stringify(merged, Object.keys(choices)), merged);
    }
  }
  return [...variants.values()];
}

function expand({ members }: Literal, choices: Choices): Options[] {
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
    if (variants.length > MAX_VARIANTS) return [];
  }
  return variants;
}
