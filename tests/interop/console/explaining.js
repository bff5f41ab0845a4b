// Finding out why a call failed, and whether a plugin or an updater is at work.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { eventually } from "../host.js";
import {
  adminKey,
  ask,
  audited,
  cells,
  field,
  figures,
  holdProvider,
  host,
  link,
  open,
  outcome,
  press,
  shows,
  url,
  withMessages,
} from "./stage.js";

const main = (page) => page.getByRole("main");

/** Waits until the audit trail lists just these calls or changes. */
function lists(page, names) {
  const listed = () => page.locator("tbody summary").allTextContents();
  return eventually(async () => String(await listed()) === String(names), `the entries ${names}`);
}

test("a failed call links to its entry, which has the cause and the key's name", async (t) => {
  await ask("traced", "tools/unruly/refuse", {});
  const page = await open(t, "tools?tenant=traced&env=prod&tool=unruly__refuse");
  const [reply] = await Promise.all([page.waitForResponse(/full=true/), press(page, "Call")]);
  await link(page, reply.headers()["toolcell-call-id"]).click();
  const rows = (await cells(page, "Audit trail")).map((row) => row.slice(1, 5));
  assert.deepEqual(rows, [["unruly/refuse", "tool", "not today", "ops"]]);
  await page.goBack();
  await shows(outcome(page), "not today");
});

test("an admin downloads a failed call's recording from its entry", async (t) => {
  await ask("recorded", "tools/unruly/refuse", {});
  const page = await open(t, "audit?tenant=recorded&env=prod");
  await page.locator("tbody summary").click();
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.match(await text(await download.createReadStream()), /^toolcell-recording 1 .*\n.*not today/);
});

test("a key that cannot read the trail is shown a call's id without a link", async (t) => {
  const key = host.createKey("--tenant", "acme", "--env", "prod");
  const page = await open(t, "tools?tool=unruly__whoami", { key });
  const [reply] = await Promise.all([page.waitForResponse(/full=true/), press(page, "Call")]);
  await shows(outcome(page), `Call id ${reply.headers()["toolcell-call-id"]}`);
  assert.equal(await outcome(page).getByRole("link").count(), 0);
});

test("the trail is filtered by outcome, tool and local time", async (t) => {
  await ask("sifted", "tools/text/stats", { text: "a" });
  await ask("sifted", "tools/text/stats", {});
  await ask("sifted", "tools/unruly/refuse", {});
  const page = await open(t, "audit?tenant=sifted&env=prod");
  await field(page, "Outcome").selectOption("any error");
  await press(page, "Filter");
  await lists(page, ["unruly/refuse", "text/stats"]);
  await field(page, "Tool").fill(" text__stats ");
  await page.keyboard.press("Enter");
  await lists(page, ["text/stats"]);

  await field(page, "Until").fill("2020-01-02T05:30");
  await press(page, "Filter");
  await shows(main(page), "No entry matches");
  assert.match(decodeURIComponent(page.url()), /&tool=text__stats&until=2020-01-02T00:00:00.000Z$/);
  assert.equal(await field(page, "Until").inputValue(), "2020-01-02T05:30");
  await link(page, "Clear").click();
  await lists(page, ["unruly/refuse", "text/stats", "text/stats"]);
});

test("a filter that the server refuses is named, and can be mended", async (t) => {
  const page = await open(t, "audit?tenant=idle&env=prod&since=yesterday");
  await shows(page.getByRole("alert"), "since");
  await press(page, "Filter");
  await shows(main(page), "No calls yet");
});

test("changes are listed with who made them, and an admin sees the server's", async (t) => {
  host.createKey("--tenant", "changed", "--env", "prod", "--name", "desk");
  const page = await open(t, "audit?tenant=changed&env=prod");
  const rows = (await cells(page, "Audit trail")).map((row) => row.slice(1).join("|"));
  assert.match(rows.join("\n"), /^create key desk\|ok\|\|local:[^|]*\|\|$/);
  await link(page, "Server-wide changes").click();
  await shows(page.getByRole("table"), "create key ops");
});

test("usage has one total, and its errors lead to their entries", async (t) => {
  for (const text of ["a", 1]) await ask("erring", "tools/text/stats", { text });
  await audited("erring", 2);
  const page = await open(t, "guard?tenant=erring&env=prod");
  // A call falls between the answer for the scope and that for all scopes.
  const scopeAnswered = page.waitForResponse(/prod\/usage/);
  const late = async (route) => {
    await scopeAnswered;
    await ask("erring", "tools/text/stats", { text: "b" });
    await route.continue();
  };
  await page.route(/admin\/usage/, late, { times: 1 });
  await link(page, "Usage").click();
  const ranked = (await cells(page, "Busiest scopes")).find(([scope]) => scope === "erring / prod");
  assert.deepEqual(ranked.slice(1), Object.values(await figures(main(page))));

  const ownRow = page.getByRole("row", { name: "erring / prod" });
  for (const place of [
    page.locator(".figures"),
    ownRow,
    page.getByRole("table", { name: "Usage over time" }),
  ]) {
    await page.getByText("The plots as a table").click();
    await link(place, "1").click();
    await lists(page, ["text/stats"]);
    assert.equal(await field(page, "Outcome").inputValue(), "error");
    assert.notEqual(await field(page, "Since").inputValue(), "");
    await page.goBack();
  }
});

test("a plugin whose calls are denied is not ok", async (t) => {
  host.add("notes", "tenants/denied");
  const page = await open(t, "plugins?tenant=denied&env=prod");
  await press(page, "Reload the folder");
  const card = page.getByRole("article", { name: "notes" });
  await shows(card, /^noteswarning.*It asks for `keyvalue` and is granted none/);
  await ask("denied", "tools/notes/list", {});
  await press(page, "Refresh");
  await shows(card, /Its last call failed as `denied`: .*key-value store/s);
  await link(card, "Its failed calls").click();
  await lists(page, ["notes/list"]);
});

test("a reload names the files that it failed on, also in other scopes", async (t) => {
  const page = await open(t, "plugins?tenant=idle&env=prod");
  await press(page, "Reload the folder");
  for (const file of ["broken.wasm", "tenants/marked/text.toml"])
    await shows(page.locator(".action .notice"), file);
});

test("an updater shows as running, whoever started it, until it ends", async (t) => {
  await withMessages("polling", "sms", ["a"]);
  const page = await open(t, "updaters?tenant=polling&env=prod");
  const running = page.getByRole("table", { name: "Updaters" }).getByText("running");
  const updater = async () => (await ask("polling", "status-updaters")).items[0];
  const runElsewhere = async () => {
    const path = `v1/tenants/polling/envs/prod/status-updaters/${(await updater()).id}/run`;
    fetch(`${url}/${path}`, { method: "POST", headers: { Authorization: `Bearer ${adminKey}` } });
    await eventually(async () => (await updater()).running, "the run");
    await press(page, "Refresh");
  };
  for (const [earlier, start] of [() => press(page, "Run now"), runElsewhere].entries()) {
    const release = holdProvider(t);
    await start();
    await running.waitFor();
    release();
    await running.waitFor({ state: "detached" });
    await page.getByRole("table", { name: "Runs" }).locator("tbody tr").nth(earlier).waitFor();
  }
});

test("the time of delivery is local", async (t) => {
  await withMessages("timed", "sms", []);
  const tool_id = (await ask("timed", "configured-tools")).items.find(({ name }) => name === "sms").id;
  const delivered = { status: "delivered", delivered_at: "2020-01-02T20:00:00Z" };
  await ask("timed", "messages", { tool_id, external_id: "m", to: "you", body: "Hello", ...delivered });
  const page = await open(t, "messages?tenant=timed&env=prod");
  await page.getByText("Hello").click();
  await shows(page.locator(".facts"), /DeliveredJan 3, 2020\D+01:30:00/);
});
