import type { Context as HostContext } from "toolcell:plugin/host@0.1.0";
import { type Attachment, attachment, type Context } from "../src/context.js";
import { parseJson, toJson } from "../src/json.js";
import { Store } from "../src/store.js";
import { bucket } from "./bucket.js";
import { CallQueue } from "./calls.js";
import { openDatabase } from "./database.js";
import { callErrorOf, payloadOf } from "./failure.js";

const store = new Store(bucket);

/** Returns the tool's context, and a function that closes the context and returns the attachments. */
export function openContext(borrowed: HostContext): { context: Context; close(): Attachment[] } {
  const attachments: Attachment[] = [];
  let isOpen = true;

  /** A handle that is used after its call would trap. */
  function host(): HostContext {
    if (isOpen) return borrowed;
    throw new Error("a Context was used after its call ended; take the current one as a parameter");
  }

  const started = new CallQueue(host);
  const context: Context = {
    // Read eagerly: unless a method of the handle is called, the bindings drop it again when it is collected.
    tenant: borrowed.tenant(),
    get environment() {
      return host().environment();
    },
    get settings() {
      return JSON.parse(host().settings());
    },
    store,
    database: openDatabase,
    user: () => host().user(),
    hasSecret: (name) => host().hasSecret(name),
    log: (level, message) => host().log(level, message),
    progress: (done, total, message) => host().progress(done, total, message),
    attach(mediaType, data) {
      host();
      attachments.push(attachment(String(mediaType), data));
    },
    call(tool, args = {}) {
      try {
        return parseJson(host().call(tool, toJson(args)).value);
      } catch (thrown) {
        throw callErrorOf(payloadOf(thrown));
      }
    },
    async start(tool, args = {}, { signal } = {}) {
      host();
      return parseJson(await started.start(String(tool), toJson(args), signal));
    },
  };
  return {
    context,
    close() {
      isOpen = false;
      started.close();
      return attachments;
    },
  };
}
