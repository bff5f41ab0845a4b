// `node toolcell/build.mjs OUT.wasm` builds the project in the current folder.

import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { fail, prepareProject } from "./bootstrap.mjs";

if (process.argv.length !== 3) fail("usage: node toolcell/build.mjs OUT.wasm");
const require = prepareProject();
// A build ends before V8's optimising compiler has paid for itself.
setFlagsFromString("--no-opt");

// As one CommonJS script, the builder and TypeScript load a second sooner than through a loader.
const builder = new URL("build/main.ts", import.meta.url);
const { outputFiles } = await require("esbuild").build({
  entryPoints: [fileURLToPath(builder)],
  bundle: true,
  write: false,
  platform: "node",
  packages: "external",
  define: { "import.meta.url": JSON.stringify(builder) },
});
try {
  new Function("require", outputFiles[0].text)(require);
} catch (error) {
  const [, name] = String(error).match(/Cannot find module '(.*)'/) ?? [];
  if (!name) throw error;
  fail(
    `the SDK needs the package ${name}. Copy the devDependencies of a project that \`toolcell new\` makes.`,
  );
}
