// Checks Node's version, and installs the project's packages if needed.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";

const STDERR = 2;
const GET_NODE = "Get Node.js, which includes npm, from https://nodejs.org/en/download.";
const manifest = resolve("package.json");
const project = createRequire(manifest);

/**
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** Returns the project's `require`. */
export function prepareProject() {
  checkNode();
  installPackages();
  return project;
}

function checkNode() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major < 20 || (major === 20 && minor < 19)) {
    fail(`this needs Node.js 20.19 or later, and found ${process.version}. ${GET_NODE}`);
  }
}

function installPackages() {
  if (missingPackages().length === 0) return;
  console.error("The project's packages are not installed, so running `npm install`.");
  const npm = spawnSync("npm", ["install", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"], {
    stdio: ["ignore", STDERR, STDERR],
    // On Windows, npm is a batch file.
    shell: process.platform === "win32",
  });
  if (npm.error) fail(`npm is needed to install the project's packages, and was not found. ${GET_NODE}`);
  const missing = missingPackages().join(", ");
  if (npm.status !== 0 || missing) {
    fail(`\`npm install\` did not install ${missing || "everything"}. Mend what it reports, and try again.`);
  }
}

function missingPackages() {
  const { dependencies, devDependencies } = readManifest();
  // Not `require.resolve`, which fails for a package that has only types or only ES modules.
  const folders = project.resolve.paths("any-package") ?? [];
  return Object.keys({ tsx: "", ...dependencies, ...devDependencies }).filter(
    (name) => !folders.some((folder) => existsSync(join(folder, name, "package.json"))),
  );
}

/** @returns {{dependencies?: object, devDependencies?: object}} */
function readManifest() {
  try {
    // Unlike `JSON.parse`, this skips the byte order mark that some editors on Windows write.
    return project(manifest);
  } catch (error) {
    fail(`expected a project's package.json in the current folder: ${error}`);
  }
}
