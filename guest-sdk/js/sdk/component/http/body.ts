// Bodies and futures of `wasi:http`. The host traps if a resource is dropped before its child.

import {
  type Future,
  httpErrorCode,
  IncomingBody,
  OutgoingBody,
  type StreamError,
} from "wasi:http/types@0.2.0";
import { payloadOf } from "../failure.js";
import { ready } from "./wait.js";

const READ_SIZE = 1n << 20n;

/** Awaits and consumes `future`. Its error is thrown as a `payload`, as the bindings do. */
export async function settle<T>(future: Future<T>, signal: AbortSignal | undefined): Promise<T> {
  using owned = future;
  await ready(owned, signal);
  const outcome = owned.get().val;
  if (outcome.tag === "err") throw withPayload(outcome.val);
  return outcome.val;
}

/** Writes and consumes `body`. A stream error is ignored, since the reply explains it better. */
export async function write(
  body: OutgoingBody,
  content: Uint8Array,
  signal: AbortSignal | undefined,
): Promise<void> {
  try {
    using stream = body.write();
    for (let sent = 0; sent < content.length; ) {
      await ready(stream, signal);
      const piece = content.subarray(sent, sent + Number(stream.checkWrite()));
      stream.write(piece);
      sent += piece.length;
    }
  } catch (thrown) {
    body[Symbol.dispose]();
    const error = payloadOf<StreamError>(thrown);
    if (error.tag !== "closed") error.val[Symbol.dispose]();
    return;
  }
  OutgoingBody.finish(body, undefined);
}

/** Reads and consumes `body`. */
export async function read(
  body: IncomingBody,
  signal: AbortSignal | undefined,
): Promise<Uint8Array<ArrayBuffer>> {
  const pieces: Uint8Array[] = [];
  try {
    using stream = body.stream();
    for (;;) {
      await ready(stream, signal);
      pieces.push(stream.read(READ_SIZE));
    }
  } catch (thrown) {
    if (!isEnd(thrown)) {
      body[Symbol.dispose]();
      throw streamError(thrown);
    }
  }
  // A host may report a body that was cut short only here.
  (await settle(IncomingBody.finish(body), signal))?.[Symbol.dispose]();
  return joined(pieces);
}

function isEnd(thrown: unknown): boolean {
  return (thrown as { payload?: StreamError } | undefined)?.payload?.tag === "closed";
}

function streamError(thrown: unknown): Error {
  using error = payloadOf<{ val: Disposable }>(thrown).val;
  return withPayload(httpErrorCode(error) ?? { tag: "connection-terminated" });
}

function withPayload(payload: unknown): Error {
  return Object.assign(new Error(), { payload });
}

function joined(pieces: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  let filled = 0;
  for (const piece of pieces) {
    whole.set(piece, filled);
    filled += piece.length;
  }
  return whole;
}
