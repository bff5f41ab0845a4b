import assert from "node:assert/strict";
import { test } from "node:test";
import { greet } from "./index.js";

test("greets by name", () => {
  assert.equal(greet("Ada"), "Hello, Ada!");
});

test("refuses a blank name", () => {
  assert.throws(() => greet(" "), { fields: { "/name": "must not be blank" } });
});
