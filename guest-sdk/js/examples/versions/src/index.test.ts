import assert from "node:assert/strict";
import { test } from "node:test";
import { compare, highest, satisfies, sort } from "./index.js";

test("a prerelease is in a range only on request", () => {
  assert.equal(satisfies("1.3.0-rc.1", "^1.2.0"), false);
  assert.equal(satisfies("1.3.0-rc.1", "^1.2.0", true), true);
});

test("the highest version comes back as it was given", () => {
  assert.equal(highest(["v1.10.0", "1.9.0", "2.0.0"], "^1"), "v1.10.0");
  assert.equal(highest(["1.0.0"], "^2"), null);
});

test("a minor change before 1.0 is not compatible", () => {
  assert.deepEqual(compare("0.2.1", "0.3.0"), { direction: "upgrade", change: "minor", compatible: false });
});

test("a bad version is blamed by its place", () => {
  assert.throws(() => sort(["1.0.0", "latest"]), { fields: { "/versions/1": "must be like 1.4.2" } });
});
