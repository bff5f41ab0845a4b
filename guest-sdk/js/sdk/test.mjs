// `node toolcell/test.mjs [OPTION...]` runs the tests under `src` with Node's test runner.

import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { fail, prepareProject } from "./bootstrap.mjs";

// Node 20's test runner takes no glob patterns, so the files are listed here.
const files = existsSync("src") ? readdirSync("src", { recursive: true, encoding: "utf8" }) : [];
const tests = files.filter((file) => /\.test\.[jt]s$/.test(file)).map((file) => join("src", file));
if (tests.length === 0) fail("there are no tests: expected a file such as src/index.test.ts");
const loader = pathToFileURL(prepareProject().resolve("tsx")).href;
const ran = spawnSync(process.execPath, ["--import", loader, "--test", ...process.argv.slice(2), ...tests], {
  stdio: ["ignore", "inherit", "inherit"],
});
if (ran.status === null) fail(`Node did not finish: ${ran.error?.message ?? ran.signal}`);
process.exit(ran.status);
