// Projects of the JavaScript SDK. Their packages are those that `npm ci` has put in `guest-sdk/js`.

import { spawnSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

const inCheckout = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const JS = inCheckout("guest-sdk/js");
export const TEMPLATE = inCheckout("host/cli/templates/js");
export const EXAMPLE = join(JS, "examples/versions");

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "toolcell js ")));
after(() => rmSync(scratch, { recursive: true }));

const packages = createRequire(join(JS, "package.json"));
packages("tsx/esm/api").register();

export const fromPackage = (name) => import(pathToFileURL(packages.resolve(name)));

/** A module of the SDK. */
export const fromSdk = (path) => import(pathToFileURL(join(JS, "sdk", path)));

/** A new folder with these files. Its path has spaces in it. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(scratch, "project "));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

function filesOf(folder, prefix) {
  const entries = readdirSync(folder).map((name) => {
    const [path, key] = [join(folder, name), join(prefix, name)];
    return statSync(path).isDirectory() ? filesOf(path, key) : { [key]: readFileSync(path, "utf8") };
  });
  return Object.assign({}, ...entries);
}

/** The template and a copy of the SDK, with these files over them. */
export function newProject(files = {}, { isInstalled = true } = {}) {
  const folder = folderWith({ ...filesOf(TEMPLATE, ""), ...filesOf(join(JS, "sdk"), "toolcell"), ...files });
  if (isInstalled) symlinkSync(join(JS, "node_modules"), join(folder, "node_modules"));
  return folder;
}

export function node(cwd, words, variables = {}) {
  // With this variable, a test runner would take itself for a part of this one.
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined, ...variables };
  return spawnSync(process.execPath, words, { cwd, env, encoding: "utf8" });
}
