// `process`, as far as an instance has one.

import { variables } from "toolcell:instance";

const NANOSECONDS = 1_000_000_000n;
const now = () => BigInt(Math.round(performance.now() * 1e6));

function output(print: (line: string) => void) {
  return {
    isTTY: false,
    write(text: string | Uint8Array): boolean {
      print((typeof text === "string" ? text : new TextDecoder().decode(text)).replace(/\n$/, ""));
      return true;
    },
  };
}

/** An instance gets no signal and no other event of a process. */
const listen = (): object => process;

export const env = variables;
export const argv: string[] = [];
export const pid = 1;
export const platform = "wasi";
export const arch = "wasm32";
export const version = "";
export const versions = {};
export const stdout = output((line) => console.log(line));
export const stderr = output((line) => console.error(line));
export const cwd = () => "/";
export const uptime = () => performance.now() / 1000;
export const emitWarning = (warning: unknown) => console.warn(String(warning));

export const hrtime = Object.assign(
  ([seconds, nanoseconds]: [number, number] = [0, 0]) => {
    const elapsed = now() - BigInt(seconds) * NANOSECONDS - BigInt(nanoseconds);
    return [Number(elapsed / NANOSECONDS), Number(elapsed % NANOSECONDS)];
  },
  { bigint: now },
);

export function nextTick(callback: (...args: unknown[]) => void, ...args: unknown[]): void {
  queueMicrotask(() => callback(...args));
}

export function exit(code = 0): never {
  throw new Error(
    `process.exit(${code}) was called, and a plugin has no process to end. Throw an error instead`,
  );
}

const process = {
  ...{ env, argv, pid, platform, arch, version, versions, stdout, stderr },
  ...{ cwd, uptime, emitWarning, hrtime, nextTick, exit },
  ...{ on: listen, once: listen, off: listen, addListener: listen, removeListener: listen },
  // Packages take this to mean that Node's other APIs are absent.
  browser: true,
};
export default process;
