// Making, listing and revoking keys.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "../host.js";
import { MARKUP } from "./plugins.js";
import { administer, ask, cells, dialog, field, link, open, press, shows } from "./stage.js";

const main = (page) => page.getByRole("main");

async function saveSecret(page) {
  const key = await dialog(page).locator("pre").textContent();
  await press(page, "I have saved it");
  await dialog(page).waitFor({ state: "detached" });
  return key;
}

test("a key is made with its terms, shown once, and revoked after a question", async (t) => {
  const page = await open(t, "keys?tenant=acme&env=prod&of=keyed");
  await shows(main(page), "This tenant has no keys");
  await page.getByText("New key", { exact: true }).click();
  const terms = { Name: MARKUP, User: `é ${MARKUP}`, Tools: "text__stats, shop", "Expires in": "soon" };
  for (const [name, value] of Object.entries(terms)) await field(page, name).fill(value);
  await press(page, "Create");
  await shows(page.getByRole("alert"), "expires_in");
  await field(page, "Expires in").fill("30d");
  await press(page, "Create");
  await press(page, "Copy");
  await shows(dialog(page), "Copied.");
  await page.keyboard.press("Escape");
  const key = await saveSecret(page);
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), key);
  assert.ok(!(await page.content()).includes(key));

  const [[name, role, scope, user, tools, offer, , expires]] = await cells(page, "Keys");
  assert.ok(name.startsWith(MARKUP));
  assert.deepEqual([role, scope, user, tools], ["call", "keyed / prod", terms.User, terms.Tools]);
  assert.equal(offer, "default");
  assert.notEqual(expires, "never");
  const call = () => ask("keyed", "tools/text/stats", { text: "a" }, { key });
  await press(page, "Revoke");
  await press(page, "Cancel");
  assert.equal((await call()).words, 1);
  await press(page, "Revoke");
  await press(dialog(page), "Revoke");
  await shows(page.locator("td .badge"), "revoked");
  assert.equal((await call()).kind, "denied");
});

test("a key is made with an offer, which the list shows", async (t) => {
  const page = await open(t, "keys?tenant=acme&env=prod&of=offered");
  await page.getByText("New key", { exact: true }).click();
  await field(page, "Offer").fill("scripts");
  await press(page, "Create");
  await shows(page.getByRole("alert"), "one or more of tools, search and code");
  await field(page, "Offer").fill("code, search");
  await press(page, "Create");
  const key = await saveSecret(page);
  assert.equal((await cells(page, "Keys"))[0][5], "search, code");
  const names = (await ask("offered", "tools", undefined, { key })).map(({ name }) => name);
  assert.deepEqual(names, ["call_tool", "run_code", "search_tools"]);
});

test("a key for the whole server is made without a scope", async (t) => {
  const page = await open(t, "keys");
  await page.getByText("New key", { exact: true }).click();
  await field(page, "Name").fill("scraper");
  await field(page, "User").fill("left over");
  await field(page, "Role").selectOption("metrics");
  await press(page, "Create");
  await saveSecret(page);
  await shows(page.getByRole("row"), /scraper.*metricsserver/);
});

test("keys are filtered by tenant, and come in pages", async (t) => {
  await Promise.all(Array.from({ length: 51 }, () => administer("POST", "keys", { tenant: "many" })));
  const page = await open(t, "keys");
  await field(page, "Keys of the tenant").fill("many");
  await press(page, "Filter");
  await link(page, "Clear").waitFor();
  assert.equal((await cells(page, "Keys")).length, 50);
  await press(page, "Show more");
  await page.locator("tr:focus").waitFor();
  const scopes = (await cells(page, "Keys")).map((row) => row[2]);
  assert.deepEqual(scopes, Array(51).fill("many / default"));
});

test("revoking one's own key comes with a warning, and signs out", async (t) => {
  const fresh = new Host();
  const key = fresh.createKey("--admin");
  const page = await open(t, "keys", { key, at: await fresh.listen() });
  t.after(() => fresh.close());
  await press(page, "Revoke");
  await shows(dialog(page), "You are signed in with this key.");
  await press(dialog(page), "Revoke");
  await shows(page.getByRole("heading"), "Sign in");
});

test("the first key is an admin's and signs the tab in, even if the page is left meanwhile", async (t) => {
  const fresh = new Host();
  const page = await open(t, "keys", { key: null, at: await fresh.listen() });
  t.after(() => fresh.close());
  await shows(main(page), "clients without one stop working");
  await field(page, "Name").fill("founder");
  await press(page, "Create the admin key");
  await page.evaluate(() => location.assign("#/audit"));
  assert.match(await saveSecret(page), /^tc_/);
  await shows(page.getByRole("banner"), "founderadmin");
  await link(page, "Keys").click();
  await shows(page.getByRole("row"), /founder.*yoursadmin.*neveractive/);
});
