// Starts the real `server-everything`, in a way that lets a test find it and keep it down.
// Its working folder gets the file `pid`, and it refuses to start while a file `down` is there.

import { existsSync, renameSync, writeFileSync } from "node:fs";
import { Server } from "node:net";

if (existsSync("down")) process.exit(1);

function leave(name, number) {
  writeFileSync(`${name}.draft`, String(number));
  renameSync(`${name}.draft`, name);
}

// The server has no setting for its address, and would listen on every interface.
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ready) {
  this.once("listening", () => leave("port", this.address().port));
  return listen.call(this, Number(port), "127.0.0.1", ready);
};

// Some servers outlive their input, so that only a signal ends them. The limit is for a test that fails.
if (existsSync("stubborn")) setTimeout(() => process.exit(1), 180_000);

leave("pid", process.pid);
await import("@modelcontextprotocol/server-everything/dist/index.js");
