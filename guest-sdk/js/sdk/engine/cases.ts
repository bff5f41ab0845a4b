// The flag `i` with `u` or `v`. The engine misses some other cases of letters, so the pattern gets all of them written out.

import { addRewrite, NativeRegExp } from "./patterns.js";

/** The long s and the Kelvin sign are other cases of `s` and `k`. */
const WORD = "\\w\u017f\u212a";
const NOT_WORD = "\\x00-\\x2f\\x3a-\\x40\\x5b-\\x5e\\x60\\x7b-\u017e\u0180-\u2129\u212b-\\u{10ffff}";
const BOUNDARIES = new Map([
  ["\\b", `(?:(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}]))`],
  ["\\B", `(?:(?<=[${WORD}])(?=[${WORD}])|(?<![${WORD}])(?![${WORD}]))`],
]);

const SURROGATE_PAIR = /\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w/.source;
const ESCAPE = `${SURROGATE_PAIR}|${/\\(?:[upPq]\{[^}]*\}|u\w{4}|x\w\w|c\w|k<[^>]*>|.)/.source}`;
const rangeOf = (character: string) => `(?:${ESCAPE}|${character})(?:-(?:${ESCAPE}|${character}))?`;

/** The next token of a pattern: outside a class, inside one, and inside one with the flag `v`, where classes nest. */
const OUTSIDE = new NativeRegExp(`${ESCAPE}|\\(\\?<[^=!][^>]*>|\\[\\^?|.`, "suy");
const INSIDE = new NativeRegExp(`${rangeOf("[^\\]]")}|.`, "suy");
const INSIDE_NESTED = new NativeRegExp(`\\[\\^?|${rangeOf("[^\\[\\]\\-]")}|.`, "suy");

/** Each group has the characters that match one another. */
export function installCases(groups: string[]): void {
  const letters = groups.join("");
  const groupOf = new Map(groups.flatMap((group) => [...group].map((it) => [it, group] as const)));

  /** The inside of a class with all cases of a letter or a range. Other tokens have none. */
  function allCasesOf(token: string, isInClass: boolean): string | undefined {
    if (token === "\\w") return WORD;
    if (token === "\\W") return NOT_WORD;
    if (token.startsWith("\\q")) {
      throw new SyntaxError(
        `a plugin cannot match ${token} with the flag i. Write the texts as (?:one|other)`,
      );
    }
    const isRange = isInClass && /.-./s.test(token);
    if (!isRange && !/^\\[ux]/.test(token)) return groupOf.get(token);
    const inside = token.replace(/^\^/, "\\^");
    const touched = letters.match(new NativeRegExp(`[${inside}]`, "gu")) ?? [];
    const cases = [...new Set(touched.map((it) => groupOf.get(it)))].join("");
    return inside + cases.replace(new NativeRegExp(`[${inside}]`, "gu"), "");
  }

  addRewrite((pattern, flags) => {
    if (!flags.includes("i")) return pattern;
    const nests = flags.includes("v");
    let [result, position, depth] = ["", 0, 0];
    while (position < pattern.length) {
      const tokens = depth === 0 ? OUTSIDE : nests ? INSIDE_NESTED : INSIDE;
      tokens.lastIndex = position;
      const token = String(tokens.exec(pattern));
      position += token.length;
      const cases = allCasesOf(token, depth > 0);
      // A hyphen must not make a range with the letters that are added before it.
      if (tokens === INSIDE) result += (cases ?? token).replace(/^-/, "\\-");
      else result += cases ? `[${cases}]` : (depth === 0 && BOUNDARIES.get(token)) || token;
      if (token.startsWith("[") && tokens !== INSIDE) depth++;
      if (token === "]" && depth > 0) depth--;
    }
    return result;
  });
}
