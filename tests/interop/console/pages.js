// Each page shows what the server has.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ask,
  audited,
  cells,
  field,
  figures,
  host,
  link,
  open,
  outcome,
  press,
  shows,
  withMessages,
} from "./stage.js";

test("plugins show their health, and what they request beside what they are granted", async (t) => {
  const page = await open(t, "plugins?tenant=acme&env=prod");
  assert.deepEqual(await cells(page, "Capabilities of shop"), [
    ["Host api.example.com", "yes", "granted"],
    ["Host cdn.example.org", "yes", "not granted"],
    ["Host *.example.com", "no", "granted"],
    ["Variable LANG", "no", "granted"],
    ["Key-value data", "yes", "not granted"],
  ]);
  const worst = await page.getByRole("article").first().innerText();
  assert.match(worst, /^broken\s+error\s+not loaded\s+.*WebAssembly/s);
  const text = page.getByRole("article", { name: "text" });
  await text.getByText("Origin and limits").click();
  await shows(text, /^textok.*Fuel10BTime30 sMemory128 MiB/);

  host.add("time", "tenants/acme");
  await press(page, "Reload the folder");
  await link(page, "time__now").click();
  await page.getByRole("heading", { name: "time__now" }).waitFor();
});

test("usage is plotted for one scope, and an admin jumps to a busy one", async (t) => {
  for (const text of ["a", "b", "c", 4]) await ask("busy", "tools/text/stats", { text });
  await audited("busy", 4);
  const page = await open(t, "usage?tenant=idle&env=prod");
  await shows(page.getByRole("main"), "No calls in this period");
  await link(page, "1 day").click();
  await page.locator("[aria-current]:focus", { hasText: "1 day" }).waitFor();
  await link(page, "busy / prod").click();

  const calls = page.getByRole("img", { name: "Calls: 4 calls, of which 1 failed" });
  await calls.waitFor();
  assert.match(page.url(), /#\/usage\?tenant=busy&env=prod&minutes=1440$/);
  const heights = (bars) => bars.reduce((sum, bar) => sum + bar.getBoundingClientRect().height, 0);
  const [all, failed] = await Promise.all(
    [".strong", ".alarm"].map((it) => calls.locator(it).evaluateAll(heights)),
  );
  assert.equal(Math.round(all / failed), 4);
  const fuel = (await ask("busy", "audit")).reduce((sum, entry) => sum + entry.fuel, 0);
  await page.getByRole("img", { name: `Fuel: ${fuel.toLocaleString("en")} in all` }).waitFor();
  await shows(page.getByRole("img", { name: /^Latency: .*s on average/ }), /\d [µm]?s/);
  await page.getByText("The plots as a table").click();
  const counts = (await cells(page, "Usage over time")).map((row) => Number(row[1]));
  assert.equal(
    counts.reduce((sum, it) => sum + it),
    4,
  );
});

test("the audit trail comes in pages, the newest first", async (t) => {
  await ask("audited", "tools/unruly/refuse", {});
  for (let call = 0; call < 50; call++) await ask("audited", "tools/text/stats", { text: "a" });
  await audited("audited", 51);
  const page = await open(t, "audit?tenant=audited&env=prod");
  const gists = async () => (await cells(page, "Audit trail")).map((row) => row.slice(1, 3));
  const newer = Array(50).fill(["text/stats", "ok"]);
  assert.deepEqual(await gists(), newer);
  await press(page, "Show older");
  await shows(page.locator("tr:focus"), "unruly/refuse");
  assert.deepEqual(await gists(), [...newer, ["unruly/refuse", "tool"]]);
  assert.equal(await page.getByRole("button", { name: "Show older" }).count(), 0);
});

test("the guard releases the call of every format's sample", async (t) => {
  const page = await open(t, "guard?tenant=acme&env=prod");
  const { formats } = await ask("acme", "guard");
  assert.equal(formats.length, 18);
  for (const format of formats) {
    await field(page, "Format").selectOption(format);
    await press(page, "Run the guard");
    await shows(outcome(page), 'Calltidereleased{"port":"Brest","days":2}');
  }
  assert.match((await figures(outcome(page))).Fuel, /^[1-9][\d,]+$/);
});

test("the guard takes the scope's tools, options and further detectors", async (t) => {
  const page = await open(t, "guard?tenant=acme&env=prod");
  const call = (text) => `<tool_call>{"name": "text__stats", "arguments": {"text": "${text}"}}</tool_call>`;
  await field(page, "Model output").fill(`In Brest.${call("a")}${call("b")}`);
  await field(page, "Tools").fill("");
  await field(page, "redact").check();
  await field(page, "Options").fill("[]");
  await page.keyboard.press("Control+Enter");
  await shows(outcome(page), "Options: It must be an object.");
  await field(page, "Options").fill('{"max_calls": 1}');
  await page.keyboard.press("Control+Enter");
  await shows(outcome(page), /In \[redacted]\.\s+Tool call dropped: the limit on calls/);
  await shows(outcome(page), /Calltext__statsreleased\{"text":"a"}Stopcall_cap/);
  await page.getByText(/^\d+ events$/).click();
  assert.deepEqual((await cells(page, "Events")).at(-1).slice(1), ["stop", '{"reason":"call_cap"}']);
});

test("an updater's run is listed, and changes the messages", async (t) => {
  await withMessages(
    "sender",
    "sms",
    Array.from({ length: 52 }, (_, index) => `text ${index}`),
  );
  const page = await open(t, "updaters?tenant=sender&env=prod");
  await shows(page.getByRole("main"), "No runs yet");
  await press(page, "Run now");
  await shows(page.getByRole("main"), "The run read 3 events.");
  const [[, trigger, ending, , ...counts]] = await cells(page, "Runs");
  assert.deepEqual([trigger, counts], ["request", ["1", "2", "0", "0", "1", "0"]]);
  assert.match(ending, /^success.*external_id/s);

  await link(page, "Messages").click();
  assert.equal((await cells(page, "Messages")).length, 50);
  await press(page, "Show older");
  await shows(page.locator("tr:focus"), "text 1");
  await link(page, "delivered 1").click();
  await page.locator("[aria-current]:focus", { hasText: "delivered" }).waitFor();
  const rows = (await cells(page, "Messages")).map((row) => row.slice(1));
  assert.deepEqual(rows, [["delivered", "sms", "text 0", "text 0"]]);
});

test("every page fits a narrow screen, and says when it is empty", async (t) => {
  const page = await open(t, "plugins?tenant=idle&env=prod");
  await page.setViewportSize({ width: 340, height: 640 });
  const texts = {
    Plugins: "shop__order",
    Tools: "Choose a tool",
    Scripts: "Scripts are not offered",
    Approvals: "No call waits for approval",
    Usage: "No calls in this period",
    Audit: "No calls yet",
    Guard: "Model output",
    Messages: "No messages yet",
    Updaters: "No status updaters yet",
    Files: "No data sources yet",
    Tenants: "Quotas of each user",
    Keys: "Keys of the tenant",
  };
  for (const [name, text] of Object.entries(texts)) {
    await link(page, name).click();
    await shows(page.getByRole("main"), text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340, name);
  }
});
