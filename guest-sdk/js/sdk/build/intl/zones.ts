// Records the time zones. `Intl` lists neither all names nor any transition, so moment-timezone says where to look.

import { createRequire } from "node:module";
import { keyOf, type Options, type Recorded } from "../../engine/intl/locale.js";
import { LAST_TIME, type Zone, type Zones } from "../../engine/intl/zones.js";
import { inPackage } from "../sdk.js";
import { attempt } from "./options.js";
import { Pool, record } from "./record.js";

const DAY = 86_400;
/** Node may have another version of the rules than the package, so each zone is also probed at these times. */
const GRID = [
  ...Array.from({ length: 100 }, (_, index) => index * 183 * DAY),
  ...Array.from({ length: 1000 }, (_, index) => (18_300 + index * 30) * DAY),
];

/** A zone, and a time at which it has a name that all zones with its offset and English names share. */
export interface Naming {
  timeZone: string;
  time: number;
}
type Namings = Map<string, Naming & { index: number }>;

/** Without `hasZones`, there is only UTC. Without `isNamed`, there are no namings. */
export function recordZones(hasZones: boolean, isNamed: boolean): { zones: Zones; namings: Naming[] } {
  const { tz }: typeof import("moment-timezone") = createRequire(import.meta.url)(
    inPackage("moment-timezone", "."),
  );
  const [names, pool, namings] = [{} as Zones["names"], new Pool<string>(), new Map() as Namings];
  const indexes = new Map<string, number>();
  for (const name of hasZones ? tz.names() : ["UTC"]) {
    const timeZone = attempt(
      () => new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone,
    );
    if (!timeZone) continue;
    const pack = () => zoneOf(timeZone, tz.zone(name)?.untils ?? [], isNamed ? namings : undefined);
    const index = indexes.get(timeZone) ?? pool.add(JSON.stringify(pack()));
    indexes.set(timeZone, index);
    names[name.toLowerCase()] = [timeZone, index];
  }
  return { zones: { names, zones: pool.values }, namings: [...namings.values()] };
}

/** `styles` are values of the option `timeZoneName`. */
export function recordZoneNames(locales: string[], styles: string[], namings: Naming[]): Recorded {
  const namesOf = (locale: string, options: Options) => {
    const namers = new Map<string, (time: number) => string>();
    return namings.map(({ timeZone, time }) => {
      const namer = namers.get(timeZone) ?? namerOf(locale, { ...options, timeZone });
      namers.set(timeZone, namer);
      return namer(time);
    });
  };
  const variants = styles.map((timeZoneName) => ({ timeZoneName }));
  return record(locales, variants, (it) => keyOf(it, ["timeZoneName"]), namesOf);
}

/** Adds the zone's names to `namings`, if that is given. Times are in seconds, but `untils` in milliseconds. */
function zoneOf(timeZone: string, untils: number[], namings: Namings | undefined): Zone {
  const offsets = new Intl.DateTimeFormat("en-US", {
    timeZone,
    timeZoneName: "longOffset",
    weekday: "narrow",
  });
  const namers = (namings ? ["long", "short"] : []).map((timeZoneName) =>
    namerOf("en-US", { timeZone, timeZoneName }),
  );
  const offsetAt = (time: number) => offsets.format(time * 1000).replace(/.*GMT/, "");
  const likely = untils.map((it) => Math.round(it / 1000)).filter((it) => it < LAST_TIME);
  // ICU has names only from 1970.
  const times = [...likely.flatMap((it) => [it - 1, it]), -1, ...GRID].sort((a, b) => a - b);
  const ends = changesOf(times, (time) => offsetAt(time) + (namers[0]?.(time) ?? ""));

  const kinds = new Pool<[number, number]>();
  const periods = [Number(times[0]), ...ends].map((time) => {
    const [hours = 0, minutes = 0, seconds = 0] = offsetAt(time).slice(1).split(":").map(Number);
    const offset = (offsetAt(time).startsWith("+") ? 1 : -1) * (hours * 3600 + minutes * 60 + seconds);
    const key = [offset, ...namers.map((nameAt) => nameAt(time))].join();
    if (namings && !namings.has(key)) namings.set(key, { index: namings.size, timeZone, time });
    return String.fromCharCode("A".charCodeAt(0) + kinds.add([offset, namings?.get(key)?.index ?? 0]));
  });
  const lengths = ends.map((end, index) => (end - (ends[index - 1] ?? 0)).toString(36));
  return { kinds: kinds.values, lengths: lengths.join(" "), periods: periods.join("") };
}

/** The whole seconds at which `stateAt` changes, among and between the sorted `times`. */
function changesOf(times: number[], stateAt: (time: number) => string): number[] {
  type Probe = [time: number, state: string];
  function between(first: Probe, last: Probe): number[] {
    if (first[1] === last[1]) return [];
    const time = Math.floor((first[0] + last[0]) / 2);
    if (time === first[0]) return [last[0]];
    const middle: Probe = [time, stateAt(time)];
    return [...between(first, middle), ...between(middle, last)];
  }
  const probes = times.map((time): Probe => [time, stateAt(time)]);
  return probes.flatMap((probe, index) => between(probes[index - 1] ?? probe, probe));
}

function namerOf(locale: string, options: Options): (time: number) => string {
  const format = new Intl.DateTimeFormat(locale, options);
  return (time) => format.formatToParts(time * 1000).find(({ type }) => type === "timeZoneName")?.value ?? "";
}
