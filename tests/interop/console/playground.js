// The playground gives what `toolcell guard` gives, and keeps what was typed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { adminKey, field, host, link, open, outcome, press, shows, signIn } from "./stage.js";

const GUARD = "guard?tenant=acme&env=prod";

async function paste(control, text) {
  await control.selectText();
  await control.evaluate((_, copied) => navigator.clipboard.writeText(copied), text);
  await control.press("ControlOrMeta+V");
}

for (const [how, enter] of Object.entries({
  pasted: paste,
  inserted: (control, text) => control.fill(text),
})) {
  test(`${how} files with a BOM, CRLF and a wrapped list give the command's events`, async (t) => {
    const text =
      "\uFEFFOne\r\ntwo\nthree<tool_call>\r\n<function=tide>\r\n<parameter=port>\r\nA\r\nB\r\n</parameter>\r\n" +
      "</function>\r\n</tool_call>";
    const tools = '\uFEFF{"tools": [\r\n{"name": "tide", "parameters": {"properties": {"port": {}}}}]}\r\n';
    const page = await open(t, GUARD);
    await field(page, "Format").selectOption("qwen3-xml");
    await enter(field(page, "Model output"), text);
    await enter(field(page, "Tools"), tools);
    const [reply] = await Promise.all([
      page.waitForResponse((it) => it.request().method() === "POST"),
      press(page, "Run the guard"),
    ]);
    const events = (await reply.json()).events.map(({ at, ...event }) => event);
    assert.deepEqual(events, host.guard(text, tools, "--format", "qwen3-xml", "--chunk", "16"));
    await shows(outcome(page), "released");
    assert.equal(await outcome(page).locator("pre").first().textContent(), "One\r\ntwo\nthree");
    assert.equal(await outcome(page).locator("pre .lines").textContent(), "A\r\nB");
  });
}

test("what was typed is there after Back, and gone after signing out", async (t) => {
  const page = await open(t, GUARD);
  const typed = { "Model output": "mine", Tools: "[", Options: "{}", "Bytes per chunk": "3" };
  for (const [name, text] of Object.entries(typed)) await field(page, name).fill(text);
  await field(page, "Format").selectOption("glm");
  await field(page, "redact").check();
  await link(page, "Tools").click();
  await link(page, "shop__order").click();
  await field(page, "count").fill("12x");
  await link(page, "Usage").click();
  await link(page, "1 hour").waitFor();

  await page.goBack();
  assert.equal(await field(page, "count").inputValue(), "12x");
  await page.evaluate(() => history.go(-2));
  for (const [name, text] of Object.entries({ ...typed, Format: "glm" })) {
    assert.equal(await field(page, name).inputValue(), text);
  }
  assert.equal(await field(page, "redact").isChecked(), true);

  await press(page, "Sign out");
  await signIn(page, adminKey);
  assert.notEqual(await field(page, "Model output").inputValue(), "mine");
});
