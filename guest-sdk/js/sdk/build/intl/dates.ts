// Records the patterns of dates and times.

import { DATE_OPTIONS, type DatePattern, FIELDS, METHODS, withDefaults } from "../../engine/intl/dates.js";
import { keyOf, type Options, type Part, textOf } from "../../engine/intl/locale.js";
import { type Literal, variantsOf } from "./options.js";
import { digitsOf, record } from "./record.js";
import { type Naming, recordZoneNames } from "./zones.js";

const STYLES = ["full", "long", "medium", "short"];
const WIDTHS = ["long", "short", "narrow"];
const NUMERIC = ["numeric", "2-digit"];
const NAMES = ["short", "long", "shortOffset", "longOffset"];
const MAX_VARIANTS = 100;
/** Dates among which each field has each of its values. */
const SAMPLES = Array.from({ length: 60 }, (_, index) => {
  const [month, day] = index < 31 ? [0, index + 1] : [index % 12, 1];
  return new Date(Date.UTC(2024, month, day, index % 24, index, index, 123));
});

export function dateVariants(literals: Literal[]): Options[] {
  return variantsOf(
    literals,
    {
      ...{ dateStyle: STYLES, timeStyle: STYLES, era: WIDTHS, weekday: WIDTHS },
      ...{ year: NUMERIC, month: [...NUMERIC, ...WIDTHS], day: NUMERIC },
      ...{ hour: NUMERIC, minute: NUMERIC, second: NUMERIC, fractionalSecondDigits: [1, 2, 3] },
      ...{ timeZoneName: NAMES, hour12: [true, false], hourCycle: ["h11", "h12", "h23", "h24"] },
      ...{ calendar: ["gregory"], numberingSystem: ["latn"] },
    },
    MAX_VARIANTS,
  ).flatMap((options) => METHODS.map((method) => withDefaults(options, method)));
}

export function recordDates(locales: string[], variants: Options[], namings: Naming[]): object {
  const names = new Set<string>();
  const patterns = record(
    locales,
    variants,
    (it) => keyOf(it, DATE_OPTIONS),
    (locale, options) => {
      const pattern = patternOf(locale, options);
      for (const { type, value } of pattern?.parts ?? []) if (type === "timeZoneName") names.add(value);
      return pattern;
    },
  );
  const styles = NAMES.filter((it) => names.has(it));
  return { patterns, zoneNames: recordZoneNames(locales, styles, namings) };
}

function patternOf(locale: string, options: Options): DatePattern | undefined {
  const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: "UTC" });
  const resolved = format.resolvedOptions();
  const samples = SAMPLES.map((date) => ({ date, parts: format.formatToParts(date) }));
  const first = samples[0]?.parts ?? [];
  // A pattern whose words depend on the date, as in Catalan's "de" and "d’", cannot be recorded.
  const frameOf = (parts: Part[]) =>
    parts.map(({ type, value }) => (type === "literal" ? value : type)).join();
  if (resolved.calendar !== "gregory" || samples.some(({ parts }) => frameOf(parts) !== frameOf(first)))
    return;

  const parts = first.map(({ type, value }, index) => {
    if (type === "timeZoneName") return { type, value: nameStyleOf(locale, options) };
    const field = FIELDS[type];
    if (!field) return { type, value };
    const texts: unknown[] = [];
    for (const { date, parts } of samples) texts[field(date)] = parts[index]?.value;
    return { type, value: texts.join("|") };
  });
  return {
    parts,
    digits: digitsOf(locale, resolved.numberingSystem),
    hasPlainSpaces: format.format(SAMPLES[0]) !== textOf(first),
    resolved: { ...resolved },
  };
}

/** A pattern of `timeStyle` has a style of the zone's name that the options do not tell. */
function nameStyleOf(locale: string, options: Options): string {
  const nameWith = (more: Options) =>
    new Intl.DateTimeFormat(locale, { ...more, timeZone: "America/New_York" })
      .formatToParts(SAMPLES[0])
      .find(({ type }) => type === "timeZoneName")?.value;
  const styles = options.timeZoneName === undefined ? NAMES : [String(options.timeZoneName)];
  return styles.find((timeZoneName) => nameWith({ timeZoneName }) === nameWith(options)) ?? "other";
}
