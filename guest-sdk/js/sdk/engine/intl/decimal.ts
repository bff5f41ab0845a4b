// Rounds a number to the digits that `Intl`'s options ask for. As in ICU, a double counts as its shortest decimal.

import { type Options, unsupported } from "./locale.js";

/** The value `digits × 10^exponent`, which is not negative. */
export interface Decimal {
  digits: bigint;
  exponent: number;
}

export interface Precision {
  minimumFractionDigits?: number;
  maximumFractionDigits?: number;
  minimumSignificantDigits?: number;
  maximumSignificantDigits?: number;
}

/** For each rounding mode, whether it goes up from a remainder that is not 0. `half` compares that with a half. */
const MODES: Record<string, (half: number, isNegative: boolean, isOdd: boolean) => boolean> = {
  ceil: (_, isNegative) => !isNegative,
  floor: (_, isNegative) => isNegative,
  expand: () => true,
  trunc: () => false,
  halfCeil: (half, isNegative) => half > 0 || (half === 0 && !isNegative),
  halfFloor: (half, isNegative) => half > 0 || (half === 0 && isNegative),
  halfExpand: (half) => half >= 0,
  halfTrunc: (half) => half > 0,
  halfEven: (half, _, isOdd) => half > 0 || (half === 0 && isOdd),
};

/** Reads a finite number's text, and ignores its sign. */
export function decimalOf(text: string): Decimal {
  const [, whole = "", fraction = "", exponent = "0"] = text.match(/(\d*)\.?(\d*)(?:e(.+))?$/i) ?? [];
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

/** The power of ten of the first digit. */
export function magnitudeOf({ digits, exponent }: Decimal): number {
  return digits === 0n ? 0 : String(digits).length - 1 + exponent;
}

export function integerOption(options: Options, name: string, min: number, max: number): number | undefined {
  if (options[name] === undefined) return undefined;
  const value = Math.floor(Number(options[name]));
  if (value >= min && value <= max) return value;
  throw new RangeError(`${name} value is out of range.`);
}

/** Resolves the options on digits. The last two arguments are the default least and most digits of a fraction. */
export function precisionOf(options: Options, least: number, most: number): Precision {
  const defaults = { roundingIncrement: 1, roundingPriority: "auto" };
  for (const [name, value] of Object.entries(defaults)) {
    if ((options[name] ?? value) !== value) throw unsupported(`the option ${name}`);
  }
  if (options.minimumSignificantDigits !== undefined || options.maximumSignificantDigits !== undefined) {
    const minimumSignificantDigits = integerOption(options, "minimumSignificantDigits", 1, 21) ?? 1;
    const max = integerOption(options, "maximumSignificantDigits", minimumSignificantDigits, 21);
    return { minimumSignificantDigits, maximumSignificantDigits: max ?? 21 };
  }
  const min = integerOption(options, "minimumFractionDigits", 0, 100);
  const max = integerOption(options, "maximumFractionDigits", min ?? 0, 100);
  return {
    minimumFractionDigits: min ?? Math.min(least, max ?? least),
    maximumFractionDigits: max ?? Math.max(most, min ?? most),
  };
}

export function round(
  value: Decimal,
  precision: Precision,
  options: Options = {},
  isNegative = false,
): Decimal {
  const { maximumSignificantDigits: significant, maximumFractionDigits: fraction = 0 } = precision;
  const exponent = significant === undefined ? -fraction : magnitudeOf(value) - significant + 1;
  const goesUp = MODES[String(options.roundingMode ?? "halfExpand")];
  if (!goesUp) throw new RangeError(`Value ${options.roundingMode} out of range for roundingMode`);
  if (value.exponent >= exponent) return value;
  const unit = 10n ** BigInt(exponent - value.exponent);
  const [digits, rest] = [value.digits / unit, value.digits % unit];
  const isUp = rest > 0n && goesUp(Number(2n * rest - unit), isNegative, digits % 2n === 1n);
  return { digits: isUp ? digits + 1n : digits, exponent };
}

/** Writes a rounded value like `1234.50`. */
export function plainTextOf(value: Decimal, precision: Precision): string {
  const { minimumSignificantDigits: significant, minimumFractionDigits = 0 } = precision;
  const places = Math.max(-value.exponent, 0);
  const text = String(value.digits * 10n ** BigInt(value.exponent + places)).padStart(places + 1, "0");
  const least = significant === undefined ? minimumFractionDigits : significant - 1 - magnitudeOf(value);
  const point = text.length - places;
  const fraction = text.slice(point).replace(/0+$/, "").padEnd(least, "0");
  return text.slice(0, point) + (fraction && `.${fraction}`);
}
