// One request and its whole reply, over `wasi:http`.

import { handle } from "wasi:http/outgoing-handler@0.2.0";
import { Fields, type IncomingResponse, OutgoingRequest, type Variant } from "wasi:http/types@0.2.0";
import { payloadOf } from "../failure.js";
import { read, settle, write } from "./body.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"];
/** The explanation for each of the host's error codes. Other codes are shown as they are. */
const CAUSES = new Map([
  ["HTTP-request-denied", "the plugin was refused it"],
  ["HTTP-response-body-size", "the reply is over the host's size limit; ask for less"],
  ["DNS-error", "the name was not found"],
]);

export interface Outgoing {
  url: URL;
  method: string;
  headers: Headers;
  body: Uint8Array;
  signal: AbortSignal | undefined;
}

export interface Reply {
  status: number;
  headers: Headers;
  body: Uint8Array<ArrayBuffer>;
}

export async function exchange(outgoing: Outgoing): Promise<Reply> {
  try {
    using response = await send(outgoing);
    const headers = headersOf(response);
    return { status: response.status(), headers, body: await read(response.consume(), outgoing.signal) };
  } catch (thrown) {
    const { tag, val } = payloadOf<Variant>(thrown);
    const cause = CAUSES.get(tag) ?? (typeof val === "string" ? val : tag.replaceAll("-", " "));
    throw new TypeError(`the request to ${outgoing.url.host} failed: ${cause}`);
  }
}

async function send(outgoing: Outgoing): Promise<IncomingResponse> {
  const request = requestOf(outgoing);
  const body = outgoing.body.length > 0 ? request.body() : undefined;
  let future: ReturnType<typeof handle>;
  try {
    // The request must be under way first, or nothing drains its body.
    future = handle(request, undefined);
  } catch (thrown) {
    body?.[Symbol.dispose]();
    throw thrown;
  }
  // A write fails when the request is refused, answered early or aborted, all of which the future tells.
  if (body) await write(body, outgoing.body, outgoing.signal).catch(() => {});
  return settle(future, outgoing.signal);
}

function requestOf({ url, method, headers, body }: Outgoing): OutgoingRequest {
  const entries = [...headers].filter(([name]) => name !== "content-length");
  // Without a length the body would go in chunks, which some servers refuse.
  if (body.length > 0 || ["POST", "PUT", "PATCH"].includes(method)) {
    entries.push(["content-length", String(body.length)]);
  }
  const request = new OutgoingRequest(fieldsOf(entries));
  try {
    request.setMethod(
      METHODS.includes(method) ? { tag: method.toLowerCase() } : { tag: "other", val: method },
    );
    request.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
    request.setAuthority(url.host);
    request.setPathWithQuery(url.pathname + url.search);
    return request;
  } catch {
    request[Symbol.dispose]();
    throw new TypeError(`the host refused the request to ${url.host} as malformed or too long`);
  }
}

function fieldsOf(entries: [string, string][]): Fields {
  const fields = new Fields();
  for (const [name, value] of entries) {
    try {
      fields.append(
        name,
        Uint8Array.from(value, (character) => character.charCodeAt(0)),
      );
    } catch {
      fields[Symbol.dispose]();
      throw new TypeError(`the host refused the header '${name}'; leave it out`);
    }
  }
  return fields;
}

function headersOf(response: IncomingResponse): Headers {
  using fields = response.headers();
  const text = (bytes: Uint8Array) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  return new Headers(fields.entries().map(([name, value]): [string, string] => [name, text(value)]));
}
