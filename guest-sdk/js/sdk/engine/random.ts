// Random numbers during the build, which every instance would otherwise share.

const SOURCES = [
  [Math, "random", next],
  [Crypto.prototype, "getRandomValues", fill],
  [Crypto.prototype, "randomUUID", () => "00000000-0000-4000-8000-000000000000"],
] as const;
let last = 0;

/** Steps of the golden ratio spread evenly, so code that draws until a value fits comes to an end. */
function next(): number {
  last = (last + (Math.sqrt(5) - 1) / 2) % 1;
  return last;
}

function fill({ buffer, byteOffset, byteLength }: ArrayBufferView): void {
  new Uint8Array(buffer, byteOffset, byteLength).set(Array.from({ length: byteLength }, () => next() * 256));
}

/**
 * Puts stand-ins in the place of the engine's sources. The function that is returned puts those back, and tells
 * whether a stand-in was used, in which case all that came of it must be thrown away.
 */
export function watchRandomness(): () => boolean {
  let [isWatching, wasUsed] = [true, false];
  const restorers = SOURCES.map(([owner, name, standIn]) => {
    const native = Reflect.get(owner, name);
    // A package may keep this function for later.
    Reflect.set(owner, name, function (this: unknown, view: ArrayBufferView) {
      if (!isWatching) return native.call(this, view);
      wasUsed = true;
      return standIn(view) ?? view;
    });
    return () => Reflect.set(owner, name, native);
  });
  return () => {
    isWatching = false;
    for (const restore of restorers) restore();
    return wasUsed;
  };
}
