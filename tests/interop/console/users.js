// End users on the Tools and Audit pages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MARKUP } from "./plugins.js";
import { ask, cells, field, host, link, open, outcome, press, shows } from "./stage.js";

const WHO = "tools?tenant=people&env=prod&tool=granted__user";

test("a call is made as the user that is typed, in any script", async (t) => {
  const page = await open(t, WHO);
  await press(page, "Call");
  await shows(outcome(page).locator("pre"), /^null$/);
  for (const user of ["auth0|123", "Zoë", "山田 🦀", MARKUP]) {
    await field(page, "Call as user").fill(user);
    await press(page, "Call");
    await shows(outcome(page).locator("pre"), `"${user}"`);
  }
  await field(page, "Call as user").fill("ada ");
  await press(page, "Call");
  await shows(outcome(page), "Nothing was sent. A user cannot begin or end with a space");
});

test("a key with a user of its own names no other", async (t) => {
  const key = host.createKey("--tenant", "people", "--env", "prod", "--user", MARKUP);
  const page = await open(t, WHO, { key });
  await press(page, "Call");
  await shows(outcome(page).locator("pre"), MARKUP);
  await shows(page.getByRole("banner"), MARKUP);
  assert.equal(await field(page, "Call as user").count(), 0);
});

test("the trail tells users from keys, and is filtered by user", async (t) => {
  for (const user of [undefined, "Zoë+1&2", MARKUP])
    await ask("crowd", "tools/text/stats", { text: "a" }, { user });
  const page = await open(t, "audit?tenant=crowd&env=prod");
  const callers = async () => (await cells(page, "Audit trail")).map((row) => row.slice(4, 6).join(" as "));
  assert.deepEqual(await callers(), [`ops as ${MARKUP}`, "ops as Zoë+1&2", "ops as "]);
  await link(page, MARKUP).click();
  await link(page, "Clear").waitFor();
  assert.deepEqual(await callers(), [`ops as ${MARKUP}`]);
  await field(page, "User").fill("Zoë+1&2");
  await press(page, "Filter");
  await link(page, "Zoë+1&2").waitFor();
  assert.deepEqual(await callers(), ["ops as Zoë+1&2"]);
});

test("an error's address for consent is a link only if it is http or https", async (t) => {
  const page = await open(t, WHO);
  const address = "https://tools.example.com/oauth/consent/1";
  for (const consent_url of [address, "javascript:alert(1)", "data:text/html,a", "no address"]) {
    const json = { error: `open ${consent_url}`, kind: "denied", consent_url };
    await page.route(/full=true/, (route) => route.fulfill({ status: 403, json }), { times: 1 });
    await press(page, "Call");
    await shows(outcome(page), json.error);
    const links = await outcome(page)
      .getByRole("link")
      .evaluateAll((all) => all.map((it) => it.href));
    assert.deepEqual(links, consent_url === address ? [address] : []);
  }
});
