// Runs a trivial script in fresh contexts of quickjs-emscripten. Each line of input says how many times.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { getQuickJS, shouldInterruptAfterDeadline } from "quickjs-emscripten";

const [memoryLimitBytes, timeoutMs] = process.argv.slice(2).map(Number);
const engine = await getQuickJS();
for await (const line of createInterface({ input: process.stdin })) {
  for (let left = Number(line); left > 0; left--) {
    // This makes a runtime and a context, and frees them. All share one WebAssembly instance.
    const shouldInterrupt = shouldInterruptAfterDeadline(Date.now() + timeoutMs);
    assert.equal(engine.evalCode("1 + 1", { memoryLimitBytes, shouldInterrupt }), 2);
  }
  process.stdout.write("\n");
}
