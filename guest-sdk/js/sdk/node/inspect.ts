// Node's own formatting of values. The package lists the members of `Atomics` when it loads, and the engine has none.

Reflect.set(globalThis, "Atomics", {});
const extracted: typeof import("node:util") = require("node-inspect-extracted");
Reflect.deleteProperty(globalThis, "Atomics");

export const { format, formatWithOptions, inspect, stripVTControlCharacters } = extracted;
