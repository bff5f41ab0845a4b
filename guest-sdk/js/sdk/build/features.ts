// Chooses what a plugin gets of the standard library that the engine lacks: only what its code mentions.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cached } from "./cache.js";
import { mayFoldCases } from "./flags.js";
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
import { recordZones } from "./intl/zones.js";
import { inSdk, versionOf } from "./sdk.js";
import { recordCases, recordNewerCharacters, recordProperties } from "./unicode.js";

export const PROPERTY = /\\[pP]\{/;

/** Beyond this many, a plugin has dates only for the locales that it names. */
const MAX_DATE_PATTERNS = 4000;

export interface Code {
  /** The whole bundle. */
  code: string;
  /** The author's own files. */
  own: string;
}

/** Returns the statements that install the features. */
export async function featuresFor({ code, own }: Code): Promise<string> {
  const statements = [
    ...["engine/intl/base.ts", "engine/url.ts"].map((it) => `import ${JSON.stringify(inSdk(it))};`),
    ...(await intlFor({ code, own })),
  ];
  // Many packages have a function of their own with this name.
  const normalizes = /\.normalize\(\s*(\)|["'`]NF)/.test(code) || own.includes(".normalize(");
  if (normalizes || mentions(code, "Collator", "localeCompare")) {
    statements.push(call("normalize", "installNormalize", await recorded(recordNewerCharacters)));
  }
  // Cases come first, so that they need not go through the many ranges of a property.
  if (mayFoldCases(code, own)) statements.push(call("cases", "installCases", await recorded(recordCases)));
  if (PROPERTY.test(code)) {
    const names = [...new Set(code.match(/(?<=\\[pP]\{)[\w=]+(?=\})/g))].sort();
    statements.push(call("properties", "installProperties", await recorded(recordProperties, names)));
  }
  return statements.join("\n");
}

async function intlFor({ code, own }: Code): Promise<string[]> {
  const members = own.match(/(?<=\bIntl\.)\w+(?=\s*\(|\.\w+\()/g) ?? [];
  const classes = "\\w+Format|Collator|PluralRules";
  if (members.length === 0 && !mentions(code, classes, "toLocale(Date|Time)?String|localeCompare")) return [];
  const [{ named, likely: locales }, literals] = [localesIn(own), literalsIn(code)];
  const statements = [call("intl/base", "createIntl", members)];

  if (mentions(code, "NumberFormat|RelativeTimeFormat", "toLocaleString")) {
    const data = await recorded(recordNumbers, locales, numberVariants(literals));
    statements.push(call("intl/numbers", "installNumbers", data));
  }
  if (mentions(code, "DateTimeFormat", "toLocale(Date|Time)?String")) {
    const variants = dateVariants(literals);
    const isNamed = variants.some(
      (it) => it.timeZoneName || it.timeStyle === "long" || it.timeStyle === "full",
    );
    const { zones, namings } = await recorded(recordZones, /\btimeZone\b/.test(code), isNamed);
    const fits = locales.length * variants.length <= MAX_DATE_PATTERNS;
    const data = await recorded(recordDates, fits ? locales : named, variants, namings);
    statements.push(call("intl/dates", "installDates", { ...data, zones }));
  }
  if (mentions(code, "Collator", "localeCompare")) {
    const data = await recorded(recordCollation, locales, collationVariants(literals));
    statements.push(call("intl/collation", "installCollation", data));
  }
  if (mentions(code, "PluralRules")) {
    statements.push(call("intl/plurals", "installPlurals", await recorded(recordPlurals, locales)));
  }
  if (mentions(code, "ListFormat")) {
    const data = await recorded(recordLists, locales, listVariants(literals));
    statements.push(call("intl/phrases", "installLists", data));
  }
  if (mentions(code, "RelativeTimeFormat")) {
    const data = await recorded(recordRelativeTimes, locales, relativeVariants(literals));
    statements.push(call("intl/phrases", "installRelativeTimes", data));
  }
  if (mentions(own, "supportedValuesOf")) {
    const keys = ["calendar", "collation", "currency", "numberingSystem", "timeZone", "unit"] as const;
    statements.push(
      call(
        "intl/base",
        "installValues",
        Object.fromEntries(keys.map((it) => [it, Intl.supportedValuesOf(it)])),
      ),
    );
  }
  return statements;
}

/** Whether the code has one of these members of `Intl`, or calls one of these methods. Both are patterns. */
function mentions(code: string, members: string, methods = "(?!)"): boolean {
  const after = /(\(|\?\.\(|\.(call|apply|bind)\()/.source;
  return new RegExp(`\\bIntl\\??\\.(${members})\\b|\\.(${methods})${after}`).test(code);
}

function call(module: string, name: string, argument: unknown): string {
  return `import { ${name} } from ${JSON.stringify(inSdk(`engine/${module}.ts`))}; ${name}(${JSON.stringify(argument)});`;
}

/** The result of `record`, which depends on its inputs, on Node, and on the code and packages that it runs. */
function recorded<Inputs extends unknown[], T>(
  record: (...inputs: Inputs) => T,
  ...inputs: Inputs
): Promise<T> {
  const files = ["build/intl", "engine/intl"].flatMap((it) =>
    readdirSync(inSdk(it)).map((file) => join(it, file)),
  );
  const sources = [...files, "build/unicode.ts"].map((file) => readFileSync(inSdk(file), "utf8"));
  const packages = ["make-plural", "moment-timezone", "unorm"].map(versionOf);
  return cached(record.name, [process.versions, sources, packages, inputs], () => record(...inputs));
}
