// Exact answers about semantic versions and npm's ranges, which models tend to guess at.

import semver from "semver";
import { ToolError } from "toolcell";

/**
 * Tells whether a version is in a range, by npm's rules.
 * @param version Such as 1.4.2.
 * @param range Such as ^1.2.0, ~1.4 or ">=1 <3 || 4.x".
 * @param prereleases Whether a prerelease can be in a range that does not name one.
 * @readOnly
 */
export function satisfies(version: string, range: string, prereleases = false): boolean {
  return parseRange(range, prereleases).test(parseVersion(version, "/version"));
}

/**
 * Picks the highest of some versions that is in a range.
 * @param versions The versions to choose from.
 * @param range Such as ^1.2.0.
 * @param prereleases Whether a prerelease can be in a range that does not name one.
 * @returns The version as it was given, or null if none is in the range.
 * @readOnly
 */
export function highest(versions: string[], range = "*", prereleases = false): string | null {
  const allowed = parseRange(range, prereleases);
  return sort(versions).findLast((version) => allowed.test(version)) ?? null;
}

/**
 * Sorts versions from the oldest to the newest.
 * @readOnly
 */
export function sort(versions: string[]): string[] {
  const parsed = versions.map((version, index) => parseVersion(version, `/versions/${index}`));
  return parsed.sort((left, right) => left.compare(right)).map((version) => version.raw);
}

interface Comparison {
  direction: "upgrade" | "downgrade" | "same";
  /** The largest part that differs, or null if none does. */
  change: semver.ReleaseType | null;
  /** Whether ^from allows the new version, so that the move should break nothing. */
  compatible: boolean;
}

/**
 * Tells what kind of move it is from one version to another.
 * @readOnly
 */
export function compare(from: string, to: string): Comparison {
  const [before, after] = [parseVersion(from, "/from"), parseVersion(to, "/to")];
  const order = after.compare(before);
  return {
    direction: order === 0 ? "same" : order > 0 ? "upgrade" : "downgrade",
    change: semver.diff(before, after),
    compatible: semver.satisfies(after, `^${before.version}`),
  };
}

function parseVersion(text: string, pointer: string): semver.SemVer {
  const version = semver.parse(text);
  if (version) return version;
  throw new ToolError(`'${text}' is not a version`, { fields: { [pointer]: "must be like 1.4.2" } });
}

function parseRange(text: string, includePrerelease: boolean): semver.Range {
  if (semver.validRange(text) !== null) return new semver.Range(text, { includePrerelease });
  throw new ToolError(`'${text}' is not a range`, { fields: { "/range": "must be like ^1.2.0 or >=1 <3" } });
}
