// A tenant's life: quotas, suspension, export and erasure.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { MARKUP } from "./plugins.js";
import { administer, ask, dialog, field, host, link, open, press, shows } from "./stage.js";

const main = (page) => page.getByRole("main");
const call = (tenant, options) => ask(tenant, "tools/text/stats", { text: "a" }, options);
const quotasOf = async (tenant) => (await (await administer("GET", `tenants/${tenant}`)).json()).quotas;

async function exported(page, label) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, label)]);
  return { name: download.suggestedFilename(), json: await text(await download.createReadStream()) };
}

async function confirmErasure(page, phrase) {
  const typed = dialog(page).getByRole("textbox");
  await typed.fill(phrase.slice(0, -1));
  assert.ok(await dialog(page).getByRole("button", { name: "Erase" }).isDisabled());
  await typed.fill(phrase);
  await press(page, "Erase");
}

test("a new tenant gets quotas, for itself and for each user", async (t) => {
  const page = await open(t, "tenants");
  await field(page, "A listed or new tenant").fill("bounded");
  await press(page, "Show");
  const [whole, each] = ["The whole tenant", "Each user"].map((name) => page.getByRole("group", { name }));
  await field(whole, "Concurrency").fill("8");
  await field(whole, "Fuel").fill("none");
  await field(each, "Calls").fill("lots");
  await press(page, "Save");
  await shows(page.getByRole("alert"), "must be an amount and a period");
  await field(each, "Calls").fill("5/m");
  await press(page, "Save");
  await shows(main(page), "The quotas are saved.");
  assert.deepEqual(await quotasOf("bounded"), { concurrency: 8, fuel: false, per_user: { calls: "5/m" } });

  await link(page, "All tenants").click();
  await shows(page.getByRole("row"), "boundedactiveconcurrency 8, fuel nonecalls 5/m");
  await link(page, "bounded").click();
  await field(each, "Calls").fill("");
  await press(page, "Save");
  await shows(main(page), "The quotas are saved.");
  assert.deepEqual(await quotasOf("bounded"), { concurrency: 8, fuel: false });
});

test("a suspended tenant's key is told so, until the tenant is resumed", async (t) => {
  const key = host.createKey("--tenant", "paused", "--env", "prod");
  const page = await open(t, "tenants?of=paused");
  await press(page, "Suspend…");
  await press(page, "Suspend");
  await shows(page.locator(".badge"), "suspended");
  const theirs = await open(t, "tools", { key });
  await shows(theirs.getByRole("alert"), "is suspended");
  await theirs.getByRole("button", { name: "Sign out" }).waitFor();
  await press(page, "Resume");
  await shows(page.locator(".badge"), "active");
  await press(theirs, "Try again");
  await link(theirs, "text__stats").waitFor();
});

test("one user is exported and erased, and the others stay", async (t) => {
  const user = `é/?#% ${MARKUP}`;
  for (const each of [user, "stays"]) await call("shared", { user: each });
  const page = await open(t, "tenants?of=shared");
  await field(page, "User").fill("..");
  await press(page, "Erase the user…");
  await shows(page.getByRole("alert"), "A browser cannot name this user.");
  await field(page, "User").fill(user);
  const { json } = await exported(page, "Export the user");
  assert.deepEqual([json.includes(user), json.includes("stays")], [true, false]);
  await press(page, "Erase the user…");
  await confirmErasure(page, user);
  await shows(main(page), `Nothing is left of ${user}.`);
  const left = (await exported(page, "Export the tenant")).json;
  assert.deepEqual([left.includes(user), left.includes("stays")], [false, true]);
});

test("a tenant is exported, and erased once its name is typed", async (t) => {
  const key = host.createKey("--tenant", "leaving", "--env", "prod", "--name", "their key");
  const page = await open(t, "tenants");
  await link(page, "leaving").click();
  const { name, json } = await exported(page, "Export the tenant");
  assert.equal(name, "leaving.json");
  assert.match(JSON.stringify(JSON.parse(json)), /their key/);
  await press(page, "Erase the tenant…");
  await confirmErasure(page, "leaving");
  await shows(main(page), "leaving is erased");
  assert.equal((await call("leaving", { key })).kind, "denied");
  await link(page, "All tenants").click();
  await page.getByRole("table").waitFor();
  assert.equal(await link(page, "leaving").count(), 0);
});
