// `node toolcell/build.mjs OUT.wasm` builds the project in the current folder.

import { fileURLToPath } from "node:url";
import { fail, runTypeScript, STDERR } from "./bootstrap.mjs";

if (process.argv.length !== 3) fail("usage: node toolcell/build.mjs OUT.wasm");
const builder = fileURLToPath(new URL("build/main.ts", import.meta.url));
// What a plugin prints while its snapshot is taken would otherwise be on standard output.
runTypeScript([builder, ...process.argv.slice(2)], STDERR);
