// Undoes a reply's `Content-Encoding`. As in Node, the headers stay, and so does a body in an unknown encoding.

import type { Reply } from "./exchange.js";

const KNOWN = ["gzip", "x-gzip", "deflate", "br"];
/** The low bits of a zlib header. Some servers leave that header out. */
const ZLIB_METHOD = 8;

export async function decoded(reply: Reply, url: URL): Promise<Reply> {
  const encodings =
    reply.headers
      .get("content-encoding")
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (reply.body.length === 0 || !encodings.every((it) => KNOWN.includes(it))) return reply;
  let { body } = reply;
  for (const encoding of encodings.toReversed()) {
    if (encoding === "br") {
      throw new TypeError(`${url.host} answered in Brotli, which a plugin cannot read; accept only gzip`);
    }
    const deflate = (body[0] ?? 0) % 16 === ZLIB_METHOD ? "deflate" : "deflate-raw";
    body = await decompress(body, encoding === "deflate" ? deflate : "gzip").catch(() => {
      throw new TypeError(`the reply of ${url.host} is not valid ${encoding}`);
    });
  }
  return { ...reply, body };
}

async function decompress(bytes: Reply["body"], format: CompressionFormat): Promise<Reply["body"]> {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}
