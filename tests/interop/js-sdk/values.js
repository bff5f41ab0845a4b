// Libraries' schemas, bigints, bytes and context providers, through the component of `plugins/values`.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Host } from "../host.js";
import { build, connectTo, sourceOf } from "./served.js";

const COUNT = { type: "integer", minimum: 1, maximum: 99, description: "How many." };
const FORMATS = [
  "a@b.co",
  "https://b.co",
  "123e4567-e89b-42d3-a456-426614174000",
  "2024-02-29T00:00:00Z",
  "P1D",
  "::1",
  "AQ==",
];
const OTHERS = ["b.co", "::/0", "+15550100123", "01ARZ3NDEKTSV4RRFFQ69G5FAV", "-a.b"];

/** A tool, its arguments, and its result. Arguments with long numbers are given as text. */
const ACCEPTED = [
  ["spread", { n: 2, code: " ab ", tags: "x,y" }, { n: 2, code: "AB", tags: ["x", "y"], idLength: 36 }],
  ["spread", { n: 2 }, { n: 2, code: "NONE", idLength: 36 }],
  ["named", { order: { n: 2 } }, 2],
  ["single", { n: 2 }, [2, 3, null]],
  ["stamped", {}, true],
  ["aliased", { a: " a", b: " b", c: " c" }, ["a", "b", " c"]],
  ["ownDefault", {}, 4],
  ["unparsed", { order: { n: 2, tags: "x,y" } }, { n: 2, tags: "x,y" }],
  ["elsewhere", { page: {}, a: "a-b" }, [{ size: 10 }, "a-b", null]],
  ["nested", { value: { list: [{}], either: {} } }, { list: [{ size: 10 }], either: { size: 10 } }],
  ["nested", { value: { either: null, pair: ["a", 1] } }, { either: null, pair: ["a", 1] }],
  ["nested", { value: { box: { item: { item: {} } } } }, { box: { item: { item: { size: 10 } } } }],
  ["recursive", { name: "a", children: [{ name: "b" }] }, "a 1"],
  ["zod4", { value: { word: "Ab", csv: "a,b", level: 7 } }, { word: "Ab", csv: ["a", "b"], level: "low" }],
  [
    "zod4",
    { value: { data: "AQI=", when: "1970-01-01T00:00:01Z", shape: { kind: "b", n: 1 }, level: "high" } },
    { data: "bytes 1 2", when: "date 1000", shape: { kind: "b", n: "1n" }, level: "high" },
  ],
  [
    "zod4",
    { value: { formats: FORMATS, others: OTHERS, level: "low" } },
    { formats: FORMATS, others: OTHERS, level: "low" },
  ],
  ["zod4", { value: { coerced: ["5", 6, 7] } }, { coerced: [5, "6", "date 7"] }],
  ["zod3", { n: 1, coerced: "5" }, { n: 1, unit: "km", coerced: 5 }],
  ["zod3", { n: 1, big: 5, data: "AQ==" }, { n: 1, unit: "km", big: "5n", data: "bytes 1" }],
  ["valibot", { n: 1, length: "abc", big: 5 }, { n: 1, unit: "km", length: 3, big: "5n" }],
  ["arktype", { n: 1, big: 5, parsed: "2" }, { n: 1, unit: "km", big: "5n", parsed: 2 }],
  ["own", { even: 2 }, "even 2"],
  [
    "exact",
    '{"value":{"id":-123456789012345678901234567890,"parts":{"a/b":[[9007199254740993,"AQI="]]}}}',
    { id: "-123456789012345678901234567890n", parts: { "a/b": [["9007199254740993n", "bytes 1 2"]] } },
  ],
  ["exact", { value: { id: 7, data: null } }, { id: "7n", data: null }],
  ["either", { n: 1.5 }, 1.5],
  ["either", '{"n":9007199254740993}', "9007199254740993n"],
  ["plain", { n: 1e20, other: "9007199254740993" }, [1e20, "9007199254740993"]],
  ["buffer", { text: "é" }, { data: "w6k=" }],
  ["undeclared", {}, { id: "18446744073709551616", data: "AQI=" }],
  ["relay", '{"id":9007199254740993}', { id: "9007199254740993n", data: "AQ==", note: '"bigint1"' }],
];

/** A tool, its arguments, the pointer at which they are refused, and the message if it is the plugin's. */
const REFUSED = [
  ["spread", { n: -5 }, "/n"],
  ["spread", { n: 13 }, "/n", /is unlucky/],
  ["spread", { n: 1, code: "a1" }, "/code", /must match/],
  ["named", { order: { n: 13 } }, "/order/n", /is unlucky/],
  ["single", { n: 1, more: 1.5 }, "/more"],
  ["member", { n: -5 }, "/n"],
  ["unparsed", { order: { n: 13 } }, "/order/n", /is unlucky/],
  ["elsewhere", { page: { size: 0 }, a: "a" }, "/page/size"],
  ["elsewhere", { page: {}, a: "a", b: "A" }, "/b"],
  ["nested", { value: { list: [{}, { size: 0 }] } }, "/value/list/1/size"],
  ["nested", { value: { either: -5 } }, "/value/either"],
  ["nested", { value: { byName: { a: -5 } } }, "/value/byName/a"],
  ["nested", { value: { indexed: { a: -5 } } }, "/value/indexed/a"],
  ["nested", { value: { pair: ["a", -5] } }, "/value/pair/1"],
  ["nested", { value: { tree: { children: [{ n: -5 }] } } }, "/value/tree/children/0/n"],
  ["recursive", { name: "a", children: [{ name: "" }] }, "/children/0/name"],
  ["zod4", { value: { word: "1" } }, "/value/word", /must match/],
  ["zod4", { value: { twice: "ab" } }, "/value/twice", /must match/],
  ["zod4", { value: { big: -1 } }, "/value/big"],
  ["zod4", { value: { when: "soon" } }, "/value/when", /Date/],
  ["zod4", { value: { coerced: ["-5", 6, 7] } }, "/value/coerced/0"],
  ["zod3", { n: -5 }, "/n"],
  ["zod3", { n: 1, even: 1 }, "/even", /is odd/],
  ["zod3", { n: 1, names: ["a"] }, "/names/0", /Invalid email/],
  ["valibot", { n: -5 }, "/n"],
  ["valibot", { n: 1, even: 1 }, "/even", /is odd/],
  ["valibot", { n: 1, length: "a" }, "/length", />=2/],
  ["arktype", { n: -5 }, "/n"],
  ["arktype", { n: 1, even: 1 }, "/even", /must be valid/],
  ["zodMini", { n: -5 }, "/n"],
  ["own", { even: 1 }, "/even", /is odd/],
  ["exact", { value: { id: 1.5 } }, "/value/id"],
  ["exact", { value: { id: 1e30 } }, "/value/id", /all of its digits/],
  ["exact", { value: { id: 1, data: "?" } }, "/value/data", /base64/],
  ["plain", '{"n":9007199254740993}', "/n", /would round it to 9007199254740992/],
  ["plain", '{"n":1,"other":[{"a":9007199254740993}]}', "/other/0/a", /would round it/],
];

describe("values", () => {
  const host = new Host();
  let url, client, schemas;
  const textOf = (args) => (typeof args === "string" ? args : JSON.stringify(args));

  function post(tool, args) {
    const request = { method: "POST", body: textOf(args) };
    return fetch(`${url}/v1/tenants/default/envs/default/tools/values/${tool}`, request);
  }

  before(async () => {
    const files = {
      "src/index.ts": sourceOf("values/index.ts"),
      "src/shared.ts": sourceOf("values/shared.ts"),
    };
    const component = build(files);
    for (const name of ["values", "callee"]) host.write(`${name}.wasm`, component);
    host.write("values.toml", 'allow.calls = ["callee__exactAgain"]');
    url = await host.listen();
    client = await connectTo(url);
    const { tools } = await client.listTools();
    schemas = Object.fromEntries(tools.map((it) => [it.name.replace("values__", ""), it.inputSchema]));
  });

  after(async () => {
    await client?.close();
    await host.close();
  });

  for (const [tool, args, expected] of ACCEPTED) {
    test(`${tool} takes ${textOf(args)}`, async () => {
      assert.deepEqual(await (await post(tool, args)).json(), expected);
    });
  }

  for (const [tool, args, pointer, message = /./] of REFUSED) {
    test(`${tool} refuses ${textOf(args)}`, async () => {
      const failure = await (await post(tool, args)).json();
      assert.equal(failure.kind, "invalid_arguments", JSON.stringify(failure));
      assert.deepEqual(
        failure.fields.map((field) => field.pointer),
        [pointer],
      );
      assert.match(failure.fields[0].message, message);
    });
  }

  test("a long integer is noticed wherever it is in the text", async () => {
    for (let shift = 0; shift <= 16; shift++) {
      const answer = await post("plain", `{"n":1,"other":["${"1".repeat(shift)}",9007199254740993]}`);
      assert.equal((await answer.json()).fields?.[0].pointer, "/other/1");
    }
  });

  test("a result has exact digits and base64", async () => {
    const members =
      '"id":123456789012345678901234567890,"data":"","parts":{"a":[[-9007199254740993,"AQI="]]}';
    const answer = await post("exactAgain", `{"value":{${members}}}`);
    assert.equal(await answer.text(), `{${members},"note":"\\"bigint1\\""}`);
  });

  test("an MCP client, which may round numbers, can send a bigint as a string", async () => {
    const answer = await client.callTool({
      name: "values__exact",
      arguments: { value: { id: "9007199254740993" } },
    });
    assert.deepEqual(answer.structuredContent, { id: "9007199254740993n" });
  });

  test("rules, descriptions and steady defaults are in the JSON Schema", () => {
    assert.deepEqual(schemas.spread, {
      type: "object",
      properties: {
        n: COUNT,
        code: { type: "string", default: "NONE", description: "The product." },
        tags: { type: "string" },
        id: { type: "string" },
      },
      required: ["n"],
      additionalProperties: false,
    });
    assert.deepEqual(schemas.single.properties, {
      n: COUNT,
      size: { type: "number", default: 3 },
      more: COUNT,
    });
    assert.deepEqual(
      Object.values(schemas.stamped.properties).map((it) => it.default),
      [undefined, undefined, []],
    );
    assert.deepEqual(schemas.single.required, ["n"]);
    for (const { properties, required } of [schemas.zod3, schemas.valibot]) {
      assert.deepEqual(properties.n, { type: "integer", minimum: 1, description: "How many." });
      assert.deepEqual(properties.unit, { type: "string", enum: ["km", "mi"], default: "km" });
      assert.deepEqual(required, ["n"]);
    }
    assert.deepEqual(schemas.arktype.properties.n, { type: "integer", minimum: 1 });
    assert.equal(schemas.arktype.properties.unit.default, "km");
    assert.deepEqual(schemas.own.properties, { even: { type: "number" } });
    assert.doesNotMatch(JSON.stringify(schemas), /toolcell:/);
  });

  test("providers are resources and not tools", async () => {
    const read = async (uri) => (await client.readResource({ uri })).contents[0];
    const context = "toolcell://context/values__";
    assert.equal(schemas.rules, undefined);
    assert.equal((await read(`${context}rules`)).text, "Be kind, default.");
    assert.equal((await read(`${context}greeting?name=Ada&other=1`)).text, "Hello, Ada!");
    assert.deepEqual(await read("notes:///a-b"), {
      uri: "notes:///a-b",
      mimeType: "text/markdown",
      text: "# a-b",
    });
    assert.deepEqual(await read("logo:///small"), {
      uri: "logo:///small",
      mimeType: "image/png",
      blob: "iVA=",
    });
    await assert.rejects(read("notes:///A"), /slug: .*must match/);
    await assert.rejects(read(`${context}greeting`), /name: is required/);
    await assert.rejects(read(`${context}greeting?name=Grace`), /name: must fit .*maxLength/);
  });
});
