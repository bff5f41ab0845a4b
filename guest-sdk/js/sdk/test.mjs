// `node toolcell/test.mjs [OPTION...]` runs the tests under `src` with Node's test runner.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fail, runTypeScript } from "./bootstrap.mjs";

// Node 20's test runner takes no glob patterns, so the files are listed here.
const files = existsSync("src") ? readdirSync("src", { recursive: true, encoding: "utf8" }) : [];
const tests = files.filter((file) => /\.test\.[jt]s$/.test(file)).map((file) => join("src", file));
if (tests.length === 0) fail("there are no tests: expected a file such as src/index.test.ts");
runTypeScript(["--test", ...process.argv.slice(2), ...tests], "inherit");
