// `Intl.DateTimeFormat` and the locale methods of `Date`, from patterns that the build has recorded.

import {
  Catalog,
  defineMethod,
  inDigits,
  keyOf,
  type Locales,
  type Options,
  offer,
  type Part,
  type Recorded,
  textOf,
  unsupported,
} from "./locale.js";
import { openZone, type TimeZone, type Zones } from "./zones.js";

const DATE_FIELDS = ["weekday", "year", "month", "day"];
const TIME_FIELDS = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"];
export const DATE_OPTIONS = [
  ...["dateStyle", "timeStyle", "era", ...DATE_FIELDS, ...TIME_FIELDS],
  ...["timeZoneName", "hour12", "hourCycle", "calendar", "numberingSystem"],
];

/** For each method: the fields of which one must be asked for, and those that are shown otherwise. */
const DEFAULTS = {
  format: [[...DATE_FIELDS, ...TIME_FIELDS], "year month day"],
  toLocaleString: [[...DATE_FIELDS, ...TIME_FIELDS], "year month day hour minute second"],
  toLocaleDateString: [DATE_FIELDS, "year month day"],
  toLocaleTimeString: [TIME_FIELDS, "hour minute second"],
} as const;
export type Method = keyof typeof DEFAULTS;
export const METHODS = Object.keys(DEFAULTS) as Method[];

/** The number by which each field's text is chosen, of a date whose UTC fields are the zone's. */
export const FIELDS: Record<string, (date: Date) => number> = {
  weekday: (date) => date.getUTCDay(),
  month: (date) => date.getUTCMonth(),
  day: (date) => date.getUTCDate(),
  dayPeriod: (date) => date.getUTCHours(),
  hour: (date) => date.getUTCHours(),
  minute: (date) => date.getUTCMinutes(),
  second: (date) => date.getUTCSeconds(),
};

export interface DatePattern {
  /** The value of a field is its texts, between bars. That of a year or a fraction is a sample of its width. */
  parts: Part[];
  digits: string;
  /** Some versions of Node write an ordinary space in `format` where the parts have a narrow one. */
  hasPlainSpaces: boolean;
  resolved: Options;
}

let catalog: Catalog<DatePattern>;
let zoneNames: Catalog<string[]>;
let zones: Zones;

export function withDefaults(options: Options, method: Method): Options {
  const [required, defaults] = DEFAULTS[method];
  if ([...required, "dateStyle", "timeStyle"].some((name) => options[name] !== undefined)) return options;
  return { ...options, ...Object.fromEntries(defaults.split(" ").map((name) => [name, "numeric"])) };
}

class DateTimeFormat {
  readonly #locale: string;
  readonly #pattern: DatePattern;
  readonly #zone: TimeZone;

  constructor(locales?: Locales, options: Options = {}) {
    const key = keyOf(withDefaults(options, "format"), DATE_OPTIONS);
    ({ locale: this.#locale, entry: this.#pattern } = catalog.find(locales, key));
    this.#zone = openZone(zones, options.timeZone === undefined ? "UTC" : String(options.timeZone));
  }

  readonly format = (date?: Date | number): string => {
    const text = textOf(this.formatToParts(date));
    return this.#pattern.hasPlainSpaces ? text.replaceAll("\u202f", " ") : text;
  };

  formatToParts(date: Date | number = Date.now()): Part[] {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const [offset, name] = this.#zone.at(time);
    const local = new Date(time + offset * 1000);
    if (!(local.getUTCFullYear() > 0)) throw unsupported("dates before the year 1");
    return this.#pattern.parts.map((part) => ({ type: part.type, value: this.#textOf(part, local, name) }));
  }

  formatRange(): never {
    throw unsupported("formatRange");
  }

  resolvedOptions(): Options {
    return { ...this.#pattern.resolved, timeZone: this.#zone.name };
  }

  #textOf({ type, value }: Part, local: Date, name: number): string {
    const { digits } = this.#pattern;
    const [year, fraction] = [String(local.getUTCFullYear()), String(1000 + local.getUTCMilliseconds())];
    if (type === "year") return inDigits(value.length === 2 ? year.padStart(2, "0").slice(-2) : year, digits);
    if (type === "fractionalSecond") return inDigits(fraction.slice(1, 1 + value.length), digits);
    if (type === "timeZoneName")
      return String(zoneNames.find(this.#locale, `timeZoneName: ${value}`).entry[name]);
    const field = FIELDS[type];
    return field ? String(value.split("|")[field(local)]) : value;
  }
}

export function installDates(recorded: { patterns: Recorded; zoneNames: Recorded; zones: Zones }): void {
  [catalog, zoneNames, zones] = [
    new Catalog(recorded.patterns),
    new Catalog(recorded.zoneNames),
    recorded.zones,
  ];
  offer("DateTimeFormat", catalog, DateTimeFormat);
  const refused: Options = { toLocaleDateString: "timeStyle", toLocaleTimeString: "dateStyle" };
  for (const method of METHODS.filter((it) => it !== "format")) {
    defineMethod(Date.prototype, method, function (this: Date, locales: Locales, options: Options = {}) {
      if (Number.isNaN(this.getTime())) return "Invalid Date";
      if (options[String(refused[method])] !== undefined)
        throw new TypeError(`Invalid option : ${refused[method]}`);
      return new DateTimeFormat(locales, withDefaults(options, method)).format(this);
    });
  }
}
