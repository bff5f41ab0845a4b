// Node's globals. The bundler puts each in the place of its name, so a plugin has only those that it mentions.

export { Buffer, Buffer as "globalThis.Buffer", Buffer as "global.Buffer" } from "./buffer.js";
export {
  default as process,
  default as "globalThis.process",
  default as "global.process",
} from "./process.js";
export { clearImmediate, setImmediate } from "./timers.js";
