// Whatever others wrote stays text. Each tab also checks at its end that no planted element is there.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MARKUP } from "./plugins.js";
import { ask, audited, field, host, link, open, outcome, press, shows, url, withMessages } from "./stage.js";

const SCOPE = "tenant=marked&env=prod";

async function staysText(locator, before = "") {
  await shows(locator, before + MARKUP);
  assert.equal(await locator.page().locator(".planted").count(), 0);
}

test("markup in a description, a schema and a result stays text", async (t) => {
  const page = await open(t, `tools?${SCOPE}&tool=marked__run`);
  await staysText(page.locator(".description"), "about ");
  await staysText(page.locator(".description code"));
  await staysText(page.locator("label"));
  await staysText(page.locator(".help"), "help ");
  await staysText(field(page, "pick"), "option ");
  assert.equal(await field(page, MARKUP).inputValue(), `default ${MARKUP}`);
  await page.getByText("Schema", { exact: true }).click();
  await staysText(page.locator("details pre"), "help ");
  await press(page, "Call");
  await staysText(outcome(page), "result ");
});

test("markup in an error and in a link stays text", async (t) => {
  const page = await open(t, `tools?${SCOPE}&tool=${encodeURIComponent(MARKUP)}`);
  await staysText(page.getByRole("main"), "There is no such tool here");
  await link(page, "unruly__refuse").click();
  await field(page, "field").fill(`/field/${MARKUP}`);
  await press(page, "Call");
  await staysText(page.locator(".error"), "/field/");
  await link(page, "unruly__note").click();
  await field(page, "text").fill("a");
  await field(page, "then").fill(MARKUP);
  await press(page, "Call");
  await staysText(outcome(page), "not implemented: ");
});

test("markup in diagnostics, in requests and in a key's name stays text", async (t) => {
  const key = host.createKey("--tenant", "marked", "--env", "prod", "--role", "manage", "--name", MARKUP);
  const page = await open(t, "plugins", { key });
  await staysText(page.locator(".notice.bad"));
  await staysText(page.getByRole("table", { name: "Capabilities of marked" }), "Folder /");
  await staysText(page.getByRole("banner"));
});

test("markup in the audit trail stays text", async (t) => {
  await ask("prying", "tools/unruly/relay", { tool: MARKUP, arguments: {} });
  await audited("prying", 1);
  const page = await open(t, "audit?tenant=prying&env=prod");
  await staysText(page.getByRole("table"));
  await ask("prying", "tools/unruly/note", { text: "a", then: MARKUP });
  await press(page, "Refresh");
  await staysText(page.locator(".cause"), "not implemented: ");
});

test("markup from the guard stays text", async (t) => {
  const page = await open(t, `guard?${SCOPE}`);
  const call = `<tool_call>{"name": "tide", "arguments": {"port": "${MARKUP}"}}</tool_call>`;
  await field(page, "Model output").fill(`<think>thought ${MARKUP}</think>said ${MARKUP}${call}`);
  await press(page, "Run the guard");
  for (const before of ["thought ", "said ", '"port":"']) await staysText(outcome(page), before);
  await page.getByText(/^\d+ events$/).click();
  await staysText(page.getByRole("table"));
});

test("markup in messages and updaters stays text", async (t) => {
  await withMessages("marked", `name ${MARKUP}`, ["plain", `body ${MARKUP}`]);
  const page = await open(t, `updaters?${SCOPE}`);
  await staysText(page.getByRole("table"), "name ");
  await press(page, "Run now");
  await shows(page.getByRole("main"), "The run read");
  await link(page, "Messages").click();
  for (const before of ["name ", "body ", "bounced "])
    await staysText(page.getByRole("table", { name: "Messages" }), before);
  await page.locator("summary").first().click();
  await staysText(page.locator("dd"), "body ");
  await staysText(page.locator("dd pre"), "bounced ");
});

test("the page's policy would refuse markup even if the console slipped", async () => {
  const policy = (await fetch(url)).headers.get("Content-Security-Policy").split("; ");
  for (const rule of ["default-src 'none'", "script-src 'self'", "require-trusted-types-for 'script'"]) {
    assert.ok(policy.includes(rule), rule);
  }
});
