// Chooses what a plugin gets of the standard library that the engine lacks: only what its code mentions.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cached } from "./cache.js";
import { collationVariants, recordCollation } from "./intl/collation.js";
import { dateVariants, recordDates } from "./intl/dates.js";
import {
  listVariants,
  numberVariants,
  recordLists,
  recordNumbers,
  recordPlurals,
  recordRelativeTimes,
  relativeVariants,
} from "./intl/numbers.js";
import { literalsIn, localesIn } from "./intl/options.js";
import { inSdk, versionOf } from "./sdk.js";
import { recordNewerCharacters, recordProperties } from "./unicode.js";

export const PROPERTY = /\\[pP]\{/;

export interface Code {
  /** The whole bundle. */
  code: string;
  /** The author's own files. */
  own: string;
}

/** Returns the statements that install the features. */
export async function featuresFor({ code, own }: Code): Promise<string> {
  const statements = [`import { createIntl } from ${JSON.stringify(inSdk("engine/intl/base.ts"))};`];

  /** Installs a feature with the data that `record` makes of `inputs`. */
  async function add<Inputs extends unknown[]>(
    [file, installer]: [string, string],
    record: (...inputs: Inputs) => unknown,
    ...inputs: Inputs
  ): Promise<void> {
    const data = await cached(installer, [...recorder(), inputs], () => JSON.stringify(record(...inputs)));
    statements.push(
      `import { ${installer} } from ${JSON.stringify(inSdk(`engine/${file}.ts`))}; ${installer}(${data});`,
    );
  }

  const uses = (name: string) => new RegExp(`\\bIntl\\??\\.${name}\\b`).test(code);
  const calls = (name: string) => new RegExp(`\\.${name}(\\(|\\?\\.\\(|\\.(call|apply|bind)\\()`).test(code);
  const sorts = uses("Collator") || calls("localeCompare");
  const hasDates = uses("DateTimeFormat") || calls("toLocale(Date|Time)?String");
  const hasNumbers = uses("(NumberFormat|RelativeTimeFormat)") || calls("toLocaleString");
  const named = own.match(/(?<=\bIntl\.)\w+(?=\s*\(|\.\w+\()/g) ?? [];

  if (named.length > 0 || sorts || hasDates || hasNumbers || uses("(PluralRules|ListFormat)")) {
    statements.push(`createIntl(${JSON.stringify(named)});`);
    const [locales, literals] = [localesIn(own), literalsIn(code)];
    if (hasNumbers)
      await add(["intl/numbers", "installNumbers"], recordNumbers, locales, numberVariants(literals));
    if (hasDates) {
      await add(
        ["intl/dates", "installDates"],
        recordDates,
        locales,
        dateVariants(literals),
        /\btimeZone\b/.test(code),
      );
    }
    if (sorts)
      await add(
        ["intl/collation", "installCollation"],
        recordCollation,
        locales,
        collationVariants(literals),
      );
    if (uses("PluralRules")) await add(["intl/plurals", "installPlurals"], recordPlurals, locales);
    if (uses("ListFormat"))
      await add(["intl/phrases", "installLists"], recordLists, locales, listVariants(literals));
    if (uses("RelativeTimeFormat")) {
      await add(
        ["intl/phrases", "installRelativeTimes"],
        recordRelativeTimes,
        locales,
        relativeVariants(literals),
      );
    }
  }
  if (sorts || /\.normalize\(\s*(\)|["'`]NF|[\w$.]*form\b)/i.test(code) || own.includes(".normalize(")) {
    await add(["normalize", "installNormalize"], recordNewerCharacters);
  }
  const properties = [...new Set(code.match(/(?<=\\[pP]\{)[\w=]+(?=\})/g))].sort();
  if (PROPERTY.test(code)) await add(["properties", "installProperties"], recordProperties, properties);
  return statements.join("\n");
}

/** All that recorded data depends on, beside its inputs. */
function recorder(): unknown[] {
  const folders = ["build/intl", "engine/intl"].flatMap((it) =>
    readdirSync(inSdk(it)).map((file) => join(it, file)),
  );
  const sources = [...folders, "build/unicode.ts"].map((file) => readFileSync(inSdk(file), "utf8"));
  return [process.versions, sources, ["make-plural", "moment-timezone", "unorm"].map(versionOf)];
}
