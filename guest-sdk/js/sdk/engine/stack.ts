// Turns an exception's stack into the files and lines of the plugin's source.

/** The most frames that are logged. */
const MAX_FRAMES = 12;

/** Where the script's code came from. `build/origins.ts` writes this. */
export interface Origins {
  /** Paths in the project. The SDK's own files are `null`. */
  files: (string | null)[];
  /** A line for each of the script's lines, with `COLUMN,FILE,LINE` wherever the origin changes. */
  lines: string;
}

let origins: Origins = { files: [], lines: "" };

export function setOrigins(given: Origins): void {
  origins = given;
}

/** The stack as text, and its innermost place, such as `src/index.ts:12`, in the author's code if it has one. */
export function traceOf(thrown: unknown): { place: string | undefined; stack: string } {
  const stack = stackOf(thrown);
  const lines = stack ? origins.lines.split("\n") : [];
  const frames = [...stack.matchAll(/^(?:\w+\*)?(.*)@\/?plugin\.js:(\d+):(\d+)$/gm)].flatMap(
    ([, name = "", line, column]) => {
      const place = placeOf(lines[Number(line) - 1] ?? "", Number(column) - 1);
      return place ? { name, place } : [];
    },
  );
  const own = frames.find(({ place }) => !place.startsWith("node_modules/"));
  const shown = frames.filter((frame, index) => index < MAX_FRAMES || frame === own);
  return {
    place: (own ?? frames[0])?.place,
    stack: shown.map(({ name, place }) => `\n    at ${labelOf(name, place)}`).join(""),
  };
}

function stackOf(thrown: unknown): string {
  try {
    return String((thrown as Error).stack ?? "");
  } catch {
    return "";
  }
}

function placeOf(changes: string, column: number): string | undefined {
  const segments = changes.split(" ").map((it) => it.split(",").map(Number));
  const [, index = -1, line] = segments.findLast(([start = 0]) => start <= column) ?? segments[0] ?? [];
  const file = origins.files[index];
  return file ? `${file}:${line}` : undefined;
}

/** The engine calls a nameless function `outer/<`, and the bundle's top level is the function `loadPlugin`. */
function labelOf(name: string, place: string): string {
  const own = name.split("/").at(-1) ?? "";
  return /^[\w$.]+$/.test(own) && own !== "loadPlugin" ? `${own} (${place})` : place;
}
