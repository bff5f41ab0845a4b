// Figures and times as people read them.

import { roughly } from "./json.js";

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

function scaled(amount, base, units) {
  let [value, step] = [roughly(amount), 0];
  for (; value >= base && step < units.length - 1; step++) value /= base;
  return `${threeDigits.format(value)} ${units[step]}`;
}

export const count = (amount) => roughly(amount).toLocaleString("en");
export const short = (amount) => compact.format(roughly(amount));
export const bytes = (amount) => scaled(amount, 1024, ["B", "KiB", "MiB", "GiB"]);
export const duration = (microseconds) => scaled(microseconds, 1000, ["µs", "ms", "s"]);
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** Formats a time in the browser's zone. */
export function moment(time) {
  const date = new Date(time);
  const isThisYear = date.getFullYear() === new Date().getFullYear();
  const day = { year: isThisYear ? undefined : "numeric", month: "short", day: "numeric" };
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return date.toLocaleString("en", { ...day, ...clock });
}
