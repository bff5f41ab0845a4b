// Records the time zones. `Intl` does not list their transitions, so those come from moment-timezone.

import { createRequire } from "node:module";
import { keyOf, type Options, type Recorded } from "../../engine/intl/locale.js";
import { LAST_TIME, type Zone, type Zones } from "../../engine/intl/zones.js";
import { inPackage } from "../sdk.js";
import { attempt } from "./options.js";
import { Pool, record } from "./record.js";

type Transitions = { untils: number[]; offsets: number[] };
/** For each offset with its English names: its index, and a zone and a time that have it. */
type Namings = Map<string, { index: number; timeZone: string; time: number }>;

/** Without `hasZones`, there is only UTC. `styles` are the values of `timeZoneName` that are needed. */
export function recordZones(
  locales: string[],
  styles: string[],
  hasZones: boolean,
): { zones: Zones; zoneNames: Recorded } {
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
    const pack = () =>
      zoneOf(timeZone, tz.zone(name) as Transitions, styles.length > 0 ? namings : undefined);
    const index = indexes.get(timeZone) ?? pool.add(JSON.stringify(pack()));
    indexes.set(timeZone, index);
    names[name.toLowerCase()] = [timeZone, index];
  }
  const variants = styles.map((timeZoneName) => ({ timeZoneName }));
  const zoneNames = record(
    locales,
    variants,
    (it) => keyOf(it, ["timeZoneName"]),
    (locale, options) => {
      const namers = new Map<string, (time: number) => string>();
      return [...namings.values()].map(({ timeZone, time }) => {
        const namer = namers.get(timeZone) ?? namerOf(locale, { ...options, timeZone });
        namers.set(timeZone, namer);
        return namer(time);
      });
    },
  );
  return { zones: { names, zones: pool.values }, zoneNames };
}

/** Adds the zone's names to `namings`, if that is given. */
function zoneOf(timeZone: string, { untils, offsets }: Transitions, namings: Namings | undefined): Zone {
  // ICU has names only from 1970, so a period ends there too. One transition after the last time shows that more follow.
  const beyond = untils.find((it) => it > LAST_TIME * 1000 && Number.isFinite(it)) ?? LAST_TIME * 1000;
  const ends = [...new Set([0, ...untils.filter((it) => it <= beyond)])].sort((a, b) => a - b);
  const namers = (namings ? ["long", "short"] : []).map((timeZoneName) =>
    namerOf("en-US", { timeZone, timeZoneName }),
  );
  const kinds = new Pool<[number, number]>();
  const periods = [...ends.map((end) => end - 1000), beyond].map((time) => {
    const offset = Math.round(-60 * Number(offsets[untils.findIndex((until) => time < until)]));
    const key = [offset, ...namers.map((nameAt) => nameAt(time))].join();
    if (namings && !namings.has(key)) namings.set(key, { index: namings.size, timeZone, time });
    const kind = kinds.add([offset, namings?.get(key)?.index ?? 0]);
    return String.fromCharCode("A".charCodeAt(0) + kind);
  });
  const lengths = ends.map((end, index) => Math.round((end - (ends[index - 1] ?? 0)) / 1000).toString(36));
  return { kinds: kinds.values, lengths: lengths.join(" "), periods: periods.join("") };
}

function namerOf(locale: string, options: Options): (time: number) => string {
  const format = new Intl.DateTimeFormat(locale, options);
  return (time) => format.formatToParts(time).find(({ type }) => type === "timeZoneName")?.value ?? "";
}
