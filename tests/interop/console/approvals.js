// Deciding on calls that need approval.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MARKUP } from "./plugins.js";
import { ask, cells, field, host, link, open, outcome, press, shows } from "./stage.js";

const SCOPE = "tenant=wary&env=prod";
const keyFor = (role) => host.createKey("--tenant", "wary", "--env", "prod", "--role", role);
const echo = (body, user) => ask("wary", "tools/unruly/echo", body, { user });

/** Has the admin make a call, and opens its approval with another key. */
async function openPending(context, body, user) {
  const { approval_id: id } = await echo(body, user);
  const page = await open(context, `approvals?${SCOPE}`, { key: keyFor("manage") });
  const card = page.getByRole("region", { name: `Approval ${id}` });
  await card.waitFor();
  return { id, page, card };
}

test("a call from Tools leads to its approval, which its caller cannot give, and then runs", async (t) => {
  const page = await open(t, `tools?${SCOPE}&tool=unruly__echo`);
  await field(page, "value").fill("7");
  await field(page, "Call as user").fill("ada");
  await press(page, "Call");
  await shows(outcome(page), "Someone else with the role manage must decide");
  await link(page, "this approval").click();
  await press(page, "Approve");
  await shows(page.getByRole("alert"), "nobody decides on their own call");

  const key = keyFor("manage");
  const other = await open(t, page.url().split("#/")[1], { key });
  await press(other, "Approve");
  await shows(other.getByRole("main"), "will run, once");
  await page.goBack();
  await press(page, "Call");
  await shows(outcome(page).locator("pre"), /^7$/);
  await outcome(page).getByRole("link").click();
  const [[, , ending, cause, , user]] = await cells(page, "Audit trail");
  assert.deepEqual([ending, cause, user], ["ok", `Decided by ${key.split("_")[1]}`, "ada"]);
});

test("the user and the arguments are shown exactly, with nothing unseen", async (t) => {
  const unseen = "pay\u202eevil\u200b\u00a0\u3164\u2028\u{e0041}";
  const body = `{"value": {"2": 12345678901234567890123, "1": 1.10, "${MARKUP}": "${unseen}\\né שלום"}}`;
  const { card } = await openPending(t, body, `${MARKUP}\u202e`);
  await shows(card.getByRole("heading"), "unruly__echo");
  assert.deepEqual(await card.getByRole("button").allTextContents(), ["Approve", "Decline"]);
  assert.equal(await card.locator(".user").textContent(), `${MARKUP}\\u202e`);
  const escaped = String.raw`pay\u202eevil\u200b\u00a0\u3164\u2028\udb40\udc41\né שלום`;
  const members = ['"2": 12345678901234567890123', '"1": 1.10', `"${MARKUP}": "${escaped}"`];
  const expected = `{\n  "value": {\n    ${members.join(",\n    ")}\n  }\n}`;
  assert.equal(await card.locator("pre").textContent(), expected);
});

test("a member that is given twice is shown twice, and needless escapes are resolved", async (t) => {
  const { card } = await openPending(t, String.raw`{"value": {"arguments": ["\u0072m", {}]}, "value": []}`);
  const expected =
    '{\n  "value": {\n    "arguments": [\n      "rm",\n      {}\n    ]\n  },\n  "value": []\n}';
  assert.equal(await card.locator("pre").textContent(), expected);
});

test("long arguments are not clipped, and come before the buttons", async (t) => {
  const body = { value: `${"a ".repeat(40_000)}the end` };
  const { card } = await openPending(t, body);
  assert.equal(await card.getByRole("button").count(), 0);
  await card.getByText("Read all").click();
  assert.equal(await card.locator("pre").textContent(), JSON.stringify(body));
  await press(card, "Decline");
  await shows(card, "declined");
  assert.equal((await echo(body)).kind, "denied");
});

test("a call that someone else has decided on says so", async (t) => {
  const { id, card } = await openPending(t, { value: "contested" });
  await ask("wary", `approvals/${id}`, { approved: false }, { key: keyFor("manage") });
  await press(card, "Approve");
  await shows(card.getByRole("alert"), "this call is already denied");
  await shows(card.locator(".badge"), "declined");
  assert.equal(await card.getByRole("button").count(), 0);
});

test("an approval that is gone says so", async (t) => {
  const { id, page, card } = await openPending(t, { value: "used" });
  await ask("wary", `approvals/${id}`, { approved: true }, { key: keyFor("manage") });
  await echo({ value: "used" });
  await press(card, "Decline");
  await shows(card.getByRole("alert"), "It may have expired");
  assert.equal(await card.getByRole("button").count(), 0);
  await press(page, "Refresh");
  await card.waitFor({ state: "detached" });
});

test("approvals come in pages, the oldest first", async (t) => {
  for (let call = 0; call < 21; call++) await echo({ value: `call ${call}` });
  const page = await open(t, `approvals?${SCOPE}`);
  await press(page, "Show newer");
  await shows(page.getByRole("region").last(), "call 20");
});
