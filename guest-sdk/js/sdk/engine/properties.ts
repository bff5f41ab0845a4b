// `\p{...}` in patterns, which the engine lacks. Each is replaced with its ranges, which the build has recorded.

/** For each property, the inside of a class with the characters that have it, and of one with all others. */
export type Properties = Record<string, [string, string]>;

const MAX_KEPT = 100;

function expand(pattern: string, flags: string, properties: Properties): string {
  let depth = 0;
  return pattern.replace(/\\([pP])\{([^}]*)\}|\\.|[[\]]/gs, (token, letter?: string, name = "") => {
    // Classes nest only with the flag `v`.
    if (token === "[") depth = flags.includes("v") ? depth + 1 : 1;
    if (token === "]") depth = Math.max(depth - 1, 0);
    if (!letter) return token;
    const ranges = Object.hasOwn(properties, name) ? properties[name]?.[letter === "p" ? 0 : 1] : undefined;
    if (ranges === undefined) {
      throw new SyntaxError(
        `${token} is not in this plugin, which has the properties of characters that its source spells out`,
      );
    }
    return depth > 0 && !flags.includes("v") ? ranges : `[${ranges}]`;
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
