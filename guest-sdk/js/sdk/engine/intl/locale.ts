// What all of `Intl`'s classes share: finding the data that the build has recorded for a locale and options.

export type Locales = Intl.LocalesArgument;
export type Options = Record<string, unknown>;
/** A part of a text, as `formatToParts` gives it. */
export interface Part {
  type: string;
  value: string;
}

/** For each locale, its data as JSON, which is parsed when it is first used. */
export type Recorded = Record<string, string>;

export const DEFAULT_LOCALE = "en-US";

export function unsupported(what: string): RangeError {
  return new RangeError(`a plugin's Intl does not support ${what}. Do without, or use a package for it`);
}

export function firstOf(locales: Locales): string {
  if (locales === undefined) return DEFAULT_LOCALE;
  const first = String((Array.isArray(locales) ? locales[0] : locales) ?? DEFAULT_LOCALE);
  // "default" is well formed and names no language, so it is often written for the default locale.
  return first === "default" ? DEFAULT_LOCALE : first;
}

/** The options that select an entry, as its key. */
export function keyOf(options: Options, names: readonly string[]): string {
  return names.flatMap((name) => (options[name] === undefined ? [] : `${name}: ${options[name]}`)).join(", ");
}

/** A locale's entries. Many keys may share one. */
export interface Entries<T> {
  locale: string;
  indexes: Record<string, number>;
  entries: T[];
}

export class Catalog<T> {
  readonly #parsed = new Map<string, Entries<T>>();

  constructor(private readonly recorded: Recorded) {}

  find(locales: Locales, key: string): { locale: string; entry: T } {
    const { locale, indexes, entries } = this.#entriesOf(firstOf(locales));
    const entry = entries[indexes[key] ?? -1];
    if (entry !== undefined) return { locale, entry };
    throw new RangeError(
      `the options { ${key} } for ${locale} are invalid, or not in this plugin. The build includes the options ` +
        "that the source has in one object literal, with the Gregorian calendar and the locale's own digits",
    );
  }

  supported(locales: Locales): string[] {
    return [locales ?? []]
      .flat()
      .map(String)
      .filter((it) => Object.hasOwn(this.recorded, it.toLowerCase()));
  }

  #entriesOf(locale: string): Entries<T> {
    const name = locale.toLowerCase();
    if (!Object.hasOwn(this.recorded, name)) {
      throw new RangeError(
        `the locale "${locale}" is unknown, or not in this plugin. The build includes the locales that the ` +
          `plugin's source has as strings, so list it there, as in const LOCALES = ["${locale}"]`,
      );
    }
    const entries = this.#parsed.get(name) ?? JSON.parse(String(this.recorded[name]));
    this.#parsed.set(name, entries);
    return entries;
  }
}

/** Rewrites ASCII digits with those of a locale. */
export function inDigits(text: string, digits: string): string {
  return digits[0] === "0" ? text : text.replace(/\d/g, (digit) => [...digits][Number(digit)] ?? digit);
}

export function textOf(parts: Part[]): string {
  return parts.map(({ value }) => value).join("");
}

/** Adds a class to `Intl`. As in Node, it may be called without `new`. */
export function offer<T>(
  name: string,
  catalog: Catalog<T>,
  Class: new (locales?: Locales, options?: Options) => object,
): void {
  Object.assign(Class, { supportedLocalesOf: (locales: Locales) => catalog.supported(locales) });
  Reflect.set(Intl, name, new Proxy(Class, { apply: (_, __, args) => new Class(...args) }));
}

export function defineMethod(
  owner: object,
  name: string,
  value: (this: never, ...args: never[]) => unknown,
): void {
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}
