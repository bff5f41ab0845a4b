// The plugin folder of the console's tests.

import { wasm } from "../host.js";

/** Text that shows as an element wherever it is read as HTML. It has no character that JSON escapes. */
export const MARKUP = "<img src=x onerror=alert(1) class=planted><b class=planted>&amp;</b>";

/** A plugin with this description, whose operations all give `answer`. */
function scripted(descriptor, answer = {}) {
  const bytes = wasm("scripted");
  const script = { descriptor: JSON.stringify(descriptor), answer: JSON.stringify(answer) };
  bytes.write(JSON.stringify(script), bytes.indexOf("<script goes here>"));
  return bytes;
}

const order = {
  type: "object",
  required: ["title", "count", "size", "remark", "address"],
  properties: {
    title: { type: "string", description: "What to call it." },
    count: { type: "integer", minimum: 1 },
    weight: { type: "number" },
    rush: { type: "boolean" },
    copies: { type: "integer", default: 3 },
    size: { $ref: "#/$defs/Size" },
    colour: { anyOf: [{ oneOf: [{ const: "red" }, { const: 7 }] }, { type: "null" }] },
    remark: { type: ["string", "null"] },
    nickname: { type: ["string", "null"] },
    tags: { type: "array", items: { type: "string" } },
    address: { type: "object", properties: { "zip/code": { type: "string", maxLength: 5 } } },
    chain: { $ref: "#/$defs/Link" },
    ["__proto__"]: { type: "string" },
    constructor: { type: "string" },
  },
  $defs: {
    Size: { type: "string", enum: ["small", "large"], description: "How big it is." },
    Link: { type: "object", required: ["next"], properties: { next: { $ref: "#/$defs/Link" } } },
  },
};

const marked = {
  type: "object",
  properties: {
    [MARKUP]: { type: "string", description: `help ${MARKUP}`, default: `default ${MARKUP}` },
    pick: { enum: [`option ${MARKUP}`] },
  },
};

export function fillFolder(host) {
  for (const name of ["text", "unruly", "redact"]) host.add(name);
  host.write("redact.toml", "[config]\npatterns = ['Brest']");
  const requests = { hosts: ["api.example.com", "cdn.example.org"], keyvalue: true };
  host.write("shop.wasm", scripted({ operations: [{ name: "order", parameters: order }], requests }));
  host.write("shop.toml", '[allow]\nhosts = ["*.example.com"]\nenv = ["LANG"]');
  host.write("broken.wasm", "no component");

  const operations = [{ name: "run", description: `about ${MARKUP}\nand \`${MARKUP}\``, parameters: marked }];
  const descriptor = { operations, requests: { dirs: [`/${MARKUP}`] } };
  host.write("tenants/marked/marked.wasm", scripted(descriptor, { [MARKUP]: `result ${MARKUP}` }));
  host.write("tenants/marked/text.toml", `"${MARKUP}" = 1`);
  host.write("tenants/wary/unruly.toml", 'approve = ["echo"]');
  host.write("tenants/scripted/unruly.toml", 'read_only = ["draw"]');
  host.write("tenants/recorded/unruly.toml", 'record = "failures"');
  host.add("granted", "tenants/people");
}
