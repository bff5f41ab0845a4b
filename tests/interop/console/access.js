// Keys, roles and scopes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "../host.js";
import {
  administer,
  adminKey,
  field,
  host,
  link,
  open,
  outcome,
  press,
  shows,
  signIn,
  url,
} from "./stage.js";

const keyFor = (role, ...more) =>
  host.createKey("--tenant", "acme", "--env", "prod", "--role", role, ...more);
const stored = (page) =>
  page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie]);

test("no key is asked for until a first one is made", async (t) => {
  const fresh = new Host();
  const at = await fresh.listen();
  const page = await open(t, "tools", { key: null, at });
  t.after(() => fresh.close());
  await shows(page.getByRole("main"), "No tools here yet");
  await shows(page.getByRole("banner"), "No key has been made yet");
  fresh.createKey("--admin");
  await link(page, "Audit").click();
  await shows(page.getByRole("heading"), "Sign in");
});

test("a key is kept for the tab, until signing out", async (t) => {
  const page = await open(t, "guard?tenant=acme&env=prod", { key: "wrong" });
  await shows(page.getByRole("alert"), "the key is unknown or revoked");
  await signIn(page, adminKey);
  await field(page, "Model output").waitFor();
  await page.reload();
  await field(page, "Model output").waitFor();
  assert.deepEqual(await stored(page), [[adminKey], 0, ""]);
  await press(page, "Sign out");
  assert.doesNotMatch(await page.locator("body").innerText(), /acme|ops|Model output/);
  assert.deepEqual(await stored(page), [[], 0, ""]);
});

test("a revoked key returns to signing in", async (t) => {
  const key = keyFor("call");
  const page = await open(t, "tools?tool=text__stats", { key });
  await field(page, "text").waitFor();
  const answer = await fetch(`${url}/v1/key`, { headers: { Authorization: `Bearer ${key}` } });
  host.revokeKey((await answer.json()).id);
  await press(page, "Call");
  await shows(page.getByRole("alert"), "the key is unknown or revoked");
  assert.deepEqual(await stored(page), [[], 0, ""]);
});

test("a key that may only call has its own scope and tools, and is told of the other pages", async (t) => {
  const page = await open(t, "", { key: keyFor("call", "--tools", "text__stats") });
  await link(page, "text__stats").waitFor();
  assert.equal(await page.getByRole("main").getByRole("link").count(), 1);
  assert.match(page.url(), /#\/tools\?tenant=acme&env=prod$/);
  assert.equal(await field(page, "Tenant").count(), 0);
  for (const name of [
    "Plugins",
    "Approvals",
    "Usage",
    "Audit",
    "Messages",
    "Updaters",
    "Files",
    "Tenants",
    "Keys",
  ]) {
    await link(page, name).click();
    await shows(page.getByRole("main"), `${name}This key cannot read this page`);
  }
  await link(page, "Guard").click();
  await press(page, "Run the guard");
  await shows(outcome(page), "released");
});

test("a key that manages has none of an admin's parts", async (t) => {
  const page = await open(t, "plugins", { key: keyFor("manage") });
  await link(page, "shop__order").waitFor();
  assert.deepEqual(await page.getByRole("button").allTextContents(), ["Sign out", "Refresh"]);
  await link(page, "Usage").click();
  await link(page, "1 hour").waitFor();
  assert.equal(await page.getByText("Busiest scopes").count(), 0);
  await link(page, "Keys").click();
  await shows(page.getByRole("main"), "It needs the role admin.");
});

test("a key for metrics is told that it opens no page", async (t) => {
  const { key } = await (await administer("POST", "keys", { role: "metrics" })).json();
  const page = await open(t, "plugins", { key });
  await shows(page.getByRole("main"), "A key with the role metrics opens only /metrics");
  assert.equal(await page.getByRole("navigation").getByRole("link").count(), 0);
  await press(page, "Sign out");
  await signIn(page, adminKey);
  await link(page, "shop__order").waitFor();
});

test("an admin changes the scope, and goes back and forward", async (t) => {
  const page = await open(t, "tools?tenant=acme&env=prod");
  await link(page, "text__stats").waitFor();
  await field(page, "Tenant").fill("marked");
  await page.keyboard.press("Enter");
  await link(page, "marked__run").waitFor();
  await page.goBack();
  await link(page, "text__stats").waitFor();
  assert.equal(await field(page, "Tenant").inputValue(), "acme");
  await page.goForward();
  await link(page, "marked__run").waitFor();
  await page.goto(`${url}/#/tools?tenant=..&env=prod`);
  await shows(page.getByRole("main"), "There is no such scope");
});

test("nothing is sent while the header shows a scope that is not open", async (t) => {
  const page = await open(t, "tools?tenant=acme&env=prod&tool=text__stats");
  const posts = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));
  await field(page, "Environment").fill("staging");
  await link(page, "unruly__whoami").click();
  await page.getByRole("heading", { name: "unruly__whoami" }).waitFor();
  await press(page, "Call");
  await shows(outcome(page), "Nothing was sent. This page is still that of acme / prod.");
  await press(page, "Open");
  await shows(outcome(page), "The result appears here");
  await press(page, "Call");
  await shows(outcome(page), '"env": "staging"');
  assert.deepEqual(posts, [`${url}/v1/tenants/acme/envs/staging/tools/unruly/whoami?full=true`]);
});

test("a link to another scope than the key's offers no call, and waits for the right key", async (t) => {
  const page = await open(t, "tools?tenant=acme&env=staging&tool=unruly__whoami", { key: keyFor("call") });
  await shows(page.getByRole("main"), "This key cannot open acme / staging");
  assert.equal(await page.getByRole("button", { name: "Call" }).count(), 0);
  assert.equal(await link(page, "go to acme / prod").getAttribute("href"), "#/tools?tenant=acme&env=prod");
  await press(page, "Sign out");
  await signIn(page, host.createKey("--tenant", "acme", "--env", "staging"));
  await press(page, "Call");
  await shows(outcome(page), '"env": "staging"');
});

test("a late answer for an earlier scope is not shown", async (t) => {
  const page = await open(t, "guard?tenant=marked&env=prod");
  await field(page, "Model output").waitFor();
  // This answer has arrived, so ending its request no longer stops it.
  await page.evaluate(() => {
    const { text } = Response.prototype;
    Response.prototype.text = async function () {
      Response.prototype.text = text;
      const body = await text.call(this);
      await new Promise((resolve) => Object.assign(window, { release: resolve }));
      return body;
    };
  });
  await link(page, "Tools").click();
  await page.waitForFunction(() => window.release);
  await field(page, "Tenant").fill("acme");
  await page.keyboard.press("Enter");
  await link(page, "text__stats").waitFor();
  const shown = await page.getByRole("main").innerText();
  await page.evaluate(() => new Promise((settled) => setTimeout(settled, 0, window.release())));
  assert.equal(await page.getByRole("main").innerText(), shown);
});

test("a banner shows while responses say that the server is degraded", async (t) => {
  const page = await open(t, "audit?tenant=idle&env=prod");
  const banner = page.getByText("cannot reach its database");
  await shows(page.getByRole("main"), "No calls yet");
  assert.equal(await banner.isVisible(), false);
  const json = { error: "the database is down", kind: "unavailable" };
  const degrade = (route) =>
    route.fulfill({ status: 503, headers: { "Toolcell-Degraded": "database" }, json });
  await page.route(/\/audit\?limit/, degrade, { times: 1 });
  await press(page, "Refresh");
  await shows(page.getByRole("alert"), json.error);
  assert.equal(await banner.isVisible(), true);
  await press(page, "Refresh");
  await banner.waitFor({ state: "hidden" });
});
