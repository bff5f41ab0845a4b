// `\p{...}` in patterns, which the engine lacks. Each is replaced with its ranges, which the build has recorded.

/** The insides of classes for each property: of the characters that have it, and of all others. */
export type Properties = Record<string, [Characters, Characters]>;

export interface Characters {
  ranges: string;
  /** What the flag `i` adds. The engine misses some of these, such as the Kelvin sign. */
  otherCases: string;
}

const MAX_KEPT = 100;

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
  const Native = RegExp;
  const expanded = new Map<string, RegExp>();
  function create([pattern, given]: unknown[], target: CallableFunction): RegExp {
    const isPattern = pattern instanceof Native;
    const source = isPattern ? pattern.source : pattern;
    const flags = String(given ?? (isPattern ? pattern.flags : ""));
    if (typeof source !== "string" || !/[uv]/.test(flags) || !/\\[pP]\{/.test(source)) {
      return Reflect.construct(Native, [pattern, given], target);
    }
    // A literal in a function comes here each time that it is evaluated.
    const key = `${flags}/${source}`;
    if (expanded.size > MAX_KEPT) expanded.clear();
    if (!expanded.has(key)) expanded.set(key, new Native(expand(source, flags, properties), flags));
    const created = Reflect.construct(Native, [expanded.get(key)], target);
    // A schema that is made of the pattern must have it as it was written.
    return Object.defineProperty(created, "source", { value: source });
  }
  globalThis.RegExp = new Proxy(Native, {
    apply: (_, __, args) => create(args, Native),
    construct: (_, args, target) => create(args, target === RegExp ? Native : target),
  });
}
