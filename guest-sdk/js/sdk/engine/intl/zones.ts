// The time zones' offsets, from the transitions that the build has recorded.

import { unsupported } from "./locale.js";

/** Transitions are recorded until a little after this time, in seconds. */
export const LAST_TIME = Date.UTC(2100, 0) / 1000;

export interface Zone {
  /** Each offset in seconds, with the index of its names in a locale's list. */
  kinds: [offset: number, name: number][];
  /** For each period but the last, its length in seconds, or for the first its end. In base 36, between spaces. */
  lengths: string;
  /** For each period, the index of its kind, as a character's code after "A". */
  periods: string;
}

export interface Zones {
  /** By a name in lower case: the name that `resolvedOptions` gives, and an index into `zones`. */
  names: Record<string, [string, number]>;
  /** Each `Zone` as JSON. */
  zones: string[];
}

export interface TimeZone {
  name: string;
  at(milliseconds: number): [offset: number, name: number];
}

const opened = new Map<string, TimeZone>();

export function openZone({ names, zones }: Zones, given: string): TimeZone {
  const key = given.toLowerCase();
  const [name, index] = (Object.hasOwn(names, key) && names[key]) || [];
  if (name === undefined) {
    throw new RangeError(`Invalid time zone specified: ${given}. Give a name such as Asia/Tokyo`);
  }
  const zone = opened.get(key) ?? unpack(name, JSON.parse(String(zones[Number(index)])));
  opened.set(key, zone);
  return zone;
}

function unpack(name: string, { kinds, lengths, periods }: Zone): TimeZone {
  let end = 0;
  const ends = (lengths.match(/\S+/g) ?? []).map((length) => {
    end += Number.parseInt(length, 36);
    return end;
  });
  return {
    name,
    at(milliseconds) {
      const time = milliseconds / 1000;
      if (time >= LAST_TIME && end > LAST_TIME) throw unsupported(`times in ${name} from the year 2100`);
      let [low, high] = [0, ends.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (time < Number(ends[middle])) high = middle;
        else low = middle + 1;
      }
      return kinds[periods.charCodeAt(low) - "A".charCodeAt(0)] as [number, number];
    },
  };
}
