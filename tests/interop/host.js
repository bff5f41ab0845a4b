// A `toolcell` with folders of its own. `cargo xtask test --interop` says where the built files are.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const { TOOLCELL } = process.env;
const { BUILT_PLUGINS, BUILT_FIXTURES, COMPILE_CACHE } = process.env;
// Only a test that is failing waits this many milliseconds.
const TIMEOUT = 120_000;

/** Polls `probe`, and returns its first truthy value. */
export async function eventually(probe, what) {
  for (const deadline = Date.now() + TIMEOUT; Date.now() < deadline; await setTimeout(20)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

/**
 * A port for a server whose settings must name its own address. It lies below the ports that the kernel hands out, so
 * that no other socket gets it before the server does.
 */
export function freePort() {
  return eventually(async () => {
    const [listener, port] = [createServer(), randomInt(10_000, 32_768)];
    const isFree = await once(listener.listen(port, "127.0.0.1"), "listening").catch(() => false);
    if (isFree) await once(listener.close(), "close");
    return isFree && port;
  }, "a free port");
}

/** A plugin of `plugins/` or of `tests/guests/`. */
export function wasm(plugin) {
  return readFileSync(
    [BUILT_PLUGINS, BUILT_FIXTURES].map((it) => join(it, `${plugin}.wasm`)).find(existsSync),
  );
}

export class Host {
  #home = mkdtempSync(join(tmpdir(), "toolcell-"));
  #plugins = join(this.#home, "plugins");
  #data = ["--data", join(this.#home, "data")];
  #process;
  serve = ["serve", "--plugins", this.#plugins, "--cache", COMPILE_CACHE, ...this.#data];

  constructor(...plugins) {
    for (const name of plugins) this.add(name);
  }

  add(plugin, folder = ".") {
    this.write(join(folder, `${plugin}.wasm`), wasm(plugin));
  }

  /** Writes a plugin file atomically, so that the watcher never sees half of it. */
  write(name, content) {
    const [draft, path] = [join(this.#home, "draft"), join(this.#plugins, name)];
    writeFileSync(draft, content);
    mkdirSync(dirname(path), { recursive: true });
    renameSync(draft, path);
  }

  /** Gives the server a settings file. */
  configure(toml) {
    const path = join(this.#home, "toolcell.toml");
    writeFileSync(path, toml);
    this.serve.push("--config", path);
  }

  createKey(...terms) {
    const words = ["keys", "create", ...this.#data, "--log", "error", ...terms];
    return execFileSync(TOOLCELL, words, { encoding: "utf8" }).trim();
  }

  revokeKey(id) {
    execFileSync(TOOLCELL, ["keys", "revoke", ...this.#data, "--log", "error", id]);
  }

  /** The events that `toolcell guard` prints for a text and a file of tools. */
  guard(input, tools, ...flags) {
    const path = join(this.#home, "tools.json");
    writeFileSync(path, tools);
    const words = [
      "guard",
      "--plugins",
      this.#plugins,
      "--cache",
      COMPILE_CACHE,
      "--events",
      "--tools",
      path,
    ];
    const printed = execFileSync(TOOLCELL, [...words, ...flags], { input, encoding: "utf8", stdio: "pipe" });
    return printed
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  }

  /** Serves HTTP, and returns the address once the plugins have loaded. */
  async listen(port = 0) {
    let log = "";
    this.#process = spawn(TOOLCELL, [...this.serve, "--listen", `127.0.0.1:${port}`]);
    this.#process.stderr.on("data", (text) => {
      log += text;
    });
    const [, url] = await eventually(() => {
      assert.equal(this.#process.exitCode, null, log);
      return log.match(/listening on (http:\/\/[\d.:]+)\s/);
    }, "the address");
    await eventually(async () => (await fetch(`${url}/readyz`)).ok, "the first load");
    return url;
  }

  async close() {
    if (this.#process?.kill()) await once(this.#process, "exit");
    rmSync(this.#home, { recursive: true });
  }
}
