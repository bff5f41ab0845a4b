// `\p{...}` in patterns, which the engine lacks. Each is replaced with its ranges, which the build has recorded.

import { addRewrite } from "./patterns.js";

/** The insides of classes for each property: of the characters that have it, and of all others. */
export type Properties = Record<string, [Characters, Characters]>;

export interface Characters {
  ranges: string;
  /** What the flag `i` adds. The engine misses some of these, such as the Kelvin sign. */
  otherCases: string;
}

function expand(pattern: string, flags: string, properties: Properties): string {
  let depth = 0;
  return pattern.replace(/\\([pP])\{([^}]*)\}|\\.|[[\]]/gs, (token, letter?: string, name = "") => {
    // Classes nest only with the flag `v`.
    if (token === "[") depth = flags.includes("v") ? depth + 1 : 1;
    if (token === "]") depth = Math.max(depth - 1, 0);
    if (!letter) return token;
    const [having, lacking] = (Object.hasOwn(properties, name) && properties[name]) || [];
    if (!having || !lacking) {
      throw new SyntaxError(
        `${token} is not in this plugin, which has the properties of characters that its source spells out`,
      );
    }
    const insideOf = ({ ranges, otherCases }: Characters) =>
      flags.includes("i") ? ranges + otherCases : ranges;
    // With the flag `v`, the other cases are added before the class is negated.
    if (flags.includes("v")) return `[${letter === "P" ? "^" : ""}${insideOf(having)}]`;
    const inside = insideOf(letter === "p" ? having : lacking);
    return depth > 0 ? inside : `[${inside}]`;
  });
}

export function installProperties(properties: Properties): void {
  addRewrite((pattern, flags) => expand(pattern, flags, properties));
}
