import type { Context as HostContext } from "toolcell:plugin/host@0.1.0";
import { type Attachment, attachment, type Context } from "../src/context.js";
import { Store } from "../src/store.js";
import { bucket } from "./bucket.js";
import { toCallError } from "./failure.js";

const store = new Store(bucket);

/** Gives the tool's context, and the function that ends its use and gives what was attached. */
export function openContext(lent: HostContext): { context: Context; close(): Attachment[] } {
  const attachments: Attachment[] = [];
  let isOpen = true;

  /** A handle that is used after its call would trap. */
  function host(): HostContext {
    if (isOpen) return lent;
    throw new Error("a Context was used after its call ended; take the current one as a parameter");
  }

  const context: Context = {
    // Not lazy: unless one of its methods is called, the bindings drop the handle again when it is collected.
    tenant: lent.tenant(),
    get environment() {
      return host().environment();
    },
    get settings() {
      return JSON.parse(host().settings());
    },
    store,
    hasSecret: (name) => host().hasSecret(name),
    log: (level, message) => host().log(level, message),
    progress: (done, total, message) => host().progress(done, total, message),
    attach(mediaType, data) {
      host();
      attachments.push(attachment(String(mediaType), data));
    },
    call(tool, args = {}) {
      try {
        return JSON.parse(host().call(tool, JSON.stringify(args)).value);
      } catch (thrown) {
        throw toCallError(thrown);
      }
    },
  };
  return {
    context,
    close() {
      isOpen = false;
      return attachments;
    },
  };
}
