// Rewrites patterns with the flag `u` or `v` on their way to the engine, which knows too little of Unicode for them.

type Rewrite = (pattern: string, flags: string) => string;

interface Rewritten {
  written: string;
  pattern: RegExp;
}

const PROPERTY = /\\[pP]\{/;
const MAX_KEPT = 100;

export const NativeRegExp = RegExp;
const rewrites: Rewrite[] = [];
const kept = new Map<string, Rewritten>();

/** Rewrites run in the order in which they were added. */
export function addRewrite(added: Rewrite): void {
  rewrites.push(added);
  globalThis.RegExp = new Proxy(NativeRegExp, {
    apply: (_, __, args) => create(args, NativeRegExp),
    construct: (_, args, target) => create(args, target === RegExp ? NativeRegExp : target),
  });
}

function create([pattern, given]: unknown[], target: CallableFunction): RegExp {
  const isPattern = pattern instanceof NativeRegExp;
  const source = isPattern ? pattern.source : pattern;
  const flags = String(given ?? (isPattern ? pattern.flags : ""));
  if (typeof source !== "string") return Reflect.construct(NativeRegExp, [pattern, given], target);
  if (!/[uv]/.test(flags) || !(flags.includes("i") || PROPERTY.test(source))) {
    return Reflect.construct(NativeRegExp, [source, flags], target);
  }
  // A literal in a function comes here each time that it is evaluated.
  const key = `${flags}/${source}`;
  const found = kept.get(key) ?? rewrite(source, flags);
  if (kept.size > MAX_KEPT) kept.clear();
  kept.set(key, found);
  const created = Reflect.construct(NativeRegExp, [found.pattern], target);
  // A schema that is made of the pattern must have it as it was written.
  return Object.defineProperty(created, "source", { value: found.written });
}

function rewrite(source: string, flags: string): Rewritten {
  // The engine checks the pattern as it was written, if it can read it.
  const written = PROPERTY.test(source) ? source : new NativeRegExp(source, flags).source;
  const pattern = rewrites.reduce((pattern, next) => next(pattern, flags), source);
  return { written, pattern: new NativeRegExp(pattern, flags) };
}
