#!/usr/bin/env node
// The `toolcell` command, which the addon holds.

const addon: {
  runCommand(interpreter: string, first: string[], args: string[]): number;
} = require("./toolcell.node");

const args = process.argv.slice(2);
const ignore = () => {};
// Removing the last listener restores the system's default. Node's own handler would get in the way of the command's.
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, ignore).off(signal, ignore);
}
// Node would open its inspector at this signal.
process.on("SIGUSR1", ignore);
// A compiler outlives a Ctrl-C that its host survives.
if (args[0] === "compile") {
  process.on("SIGINT", ignore);
}
process.exit(addon.runCommand(process.execPath, [__filename], args));
