// `Intl.PluralRules`, and the choice of a pattern by a number's plural form.

import * as cardinals from "make-plural/cardinals";
import * as ordinals from "make-plural/ordinals";
import { decimalOf, plainTextOf, precisionOf, round } from "./decimal.js";
import { Catalog, keyOf, type Locales, type Options, offer, type Recorded, unsupported } from "./locale.js";

type Rules = Record<string, ((text: string) => string) | undefined>;

export const PLURAL_OPTIONS = ["type"];

/** A value for each plural form, such as `one`, and for numbers that have their own, such as `1`. */
export type ByPlural<T> = Record<string, T>;

/** The form of a number that is written like `1.50`. */
export function pluralOf(locale: string, text: string, type: unknown = "cardinal"): string {
  const rules = (type === "ordinal" ? ordinals : cardinals) as Rules;
  const rule = rules[locale.replace("-", "_")] ?? rules[locale.split("-")[0] ?? ""];
  if (!rule) throw unsupported(`the plural forms of ${locale}`);
  return rule(text);
}

export function forPlural<T>(forms: ByPlural<T>, locale: string, text: string): T {
  const form = forms[text] ?? forms.any ?? forms[pluralOf(locale, text)];
  if (form === undefined) throw unsupported(`the plural form of ${text} in ${locale}`);
  return form;
}

export function installPlurals(recorded: Recorded): void {
  const catalog = new Catalog<object>(recorded);
  offer(
    "PluralRules",
    catalog,
    class PluralRules {
      readonly select: (value: number) => string;
      readonly resolvedOptions: () => object;

      constructor(locales?: Locales, options: Options = {}) {
        const { locale, entry } = catalog.find(locales, keyOf(options, PLURAL_OPTIONS));
        const precision = precisionOf(options, 0, 3);
        this.resolvedOptions = () => ({ ...entry, ...precision });
        this.select = (value) => {
          if (!Number.isFinite(Number(value))) return "other";
          const text = plainTextOf(round(decimalOf(String(Number(value))), precision), precision);
          return pluralOf(locale, text, options.type);
        };
      }
    },
  );
}
