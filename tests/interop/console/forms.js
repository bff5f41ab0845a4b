// Trying a tool through the form that its schema gives.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../host.js";
import { adminKey, ask, field, figures, link, open, outcome, press, shows } from "./stage.js";

const BIG = "18446744073709551615";
const tool = (name, tenant = "acme") => `tools?tenant=${tenant}&env=prod&tool=${name}`;

/** Submits the form, and returns the arguments as they were sent. */
async function call(page) {
  const [response] = await Promise.all([page.waitForResponse(/full=true/), press(page, "Call")]);
  return response.request().postData();
}

/** What a screen reader says after the name of the control that has the focus. */
function focusedDescription(page) {
  const texts = (control) => control.ariaDescribedByElements.map((it) => it.textContent).join("");
  return page.locator("[aria-invalid]:focus").evaluate(texts);
}

test("a call takes only the keyboard, from signing in to the result", async (t) => {
  const page = await open(t, "plugins?tenant=typist&env=prod", { key: null });
  const { keyboard } = page;
  const focused = (selector, hasText) => page.locator(`${selector}:focus`, { hasText }).waitFor();
  async function tabTo(target, key = "Tab") {
    await target.waitFor();
    for (let left = 30; !(await target.evaluate((it) => it === document.activeElement)); left--) {
      assert.ok(left > 0, `${target} is out of reach`);
      await keyboard.press(key);
    }
    assert.equal(await target.evaluate((it) => getComputedStyle(it).outlineStyle), "solid");
  }

  await focused("input");
  await keyboard.type(`${adminKey}\n`);
  await focused("h1", "Plugins");
  await tabTo(link(page, "Tools"), "Shift+Tab");
  await keyboard.press("Enter");
  await focused("h1", "Tools");
  await tabTo(link(page, "Skip to the content"), "Shift+Tab");
  await keyboard.press("Enter");
  await focused("h1", "Tools");
  await tabTo(field(page, "Find a tool"));
  await keyboard.type("stats\n");
  await focused("h2", "text__stats");
  await tabTo(field(page, "text"));
  await keyboard.type("one two\nthree");
  await keyboard.press("Control+Enter");

  await shows(page.locator("[aria-live]"), /"lines": 2,\s+"words": 3/);
  const entry = await eventually(async () => (await ask("typist", "audit"))[0], "the audit trail");
  const { Fuel, Time, Memory } = await figures(outcome(page));
  assert.equal(Fuel, entry.fuel.toLocaleString("en"));
  assert.match(Time, /^[\d.]+ [µm]?s$/);
  assert.equal(Memory, `${Number((entry.peak_memory / 2 ** 20).toPrecision(3))} MiB`);
});

test("each kind of field sends its value, and empty optional ones send nothing", async (t) => {
  const page = await open(t, tool("shop__order"));
  await field(page, "count").fill(BIG);
  await field(page, "size").selectOption("large");
  await shows(page.locator(".field"), /^sizestringrequired.*How big it is\.$/);
  const required = await page
    .locator("[aria-required=true]")
    .evaluateAll((all) => all.map((it) => it.labels[0].textContent));
  assert.deepEqual(required, ["title", "count", "size", "remark"]);
  assert.equal(await call(page), `{"count":${BIG},"copies":3,"size":"large","address":{}}`);

  const texts = {
    title: "a\nb",
    weight: "1.50",
    copies: "",
    tags: '["x"]',
    "zip/code": "29200",
    constructor: "c",
  };
  for (const [name, text] of [...Object.entries(texts), ["__proto__", "p"]])
    await field(page, name).fill(text);
  await field(page, "rush").selectOption("false");
  await field(page, "colour").selectOption("7");
  await field(page, "remark is null").check();
  const sent =
    `{"title":"a\\nb","count":${BIG},"weight":1.50,"rush":false,"size":"large","colour":7,"remark":null,` +
    '"tags":["x"],"address":{"zip/code":"29200"},"__proto__":"p","constructor":"c"}';
  assert.equal(await call(page), sent);
  await shows(outcome(page), "Resultok");

  await field(page, "Raw JSON").check();
  assert.match(await field(page, "Arguments as JSON").inputValue(), new RegExp(`"count": ${BIG},`));
  await field(page, "Raw JSON").uncheck();
  assert.equal(await call(page), sent);
});

test("a required text is sent empty only on purpose", async (t) => {
  const page = await open(t, tool("text__stats"));
  assert.equal(await call(page), "{}");
  assert.match(await focusedDescription(page), /required|missing/);
  await field(page, "text is empty").check();
  assert.equal(await call(page), '{"text":""}');
  await field(page, "text").fill("a");
  assert.equal(await call(page), '{"text":"a"}');
  await field(page, "text").clear();
  assert.equal(await field(page, "text is empty").isChecked(), true);
  await field(page, "Raw JSON").check();
  await field(page, "Raw JSON").uncheck();
  assert.equal(await call(page), '{"text":""}');
});

test("keys that are numbers keep their order, both ways", async (t) => {
  const page = await open(t, tool("unruly__echo"));
  const value = String.raw`{"500":9,"a\"":[{"2":"\\","1":"_"}],"200":${BIG},"__proto__":{}}`;
  await field(page, "value").fill(value);
  assert.equal(await call(page), `{"value":${value}}`);
  await shows(outcome(page), "Result");
  assert.match(await outcome(page).locator("pre").textContent(), /"500".*"2".*"1".*"200"/s);

  await field(page, "Raw JSON").check();
  const typed = `{"value":${value},"9":1,"8":2}`;
  await field(page, "Arguments as JSON").fill(typed);
  await field(page, "Raw JSON").uncheck();
  assert.equal(await call(page), typed);
});

test("a text of several lines is shown in lines, and exactly on request", async (t) => {
  const page = await open(t, tool("unruly__echo"));
  const value = { path: "C:\\new", text: 'one\n\t"two" \\n' };
  await field(page, "value").fill(JSON.stringify(value));
  await call(page);
  assert.deepEqual(await outcome(page).locator(".lines").textContent(), value.text);
  await field(page, "Exact JSON").check();
  assert.deepEqual(JSON.parse(await outcome(page).locator("pre").textContent()), value);

  await field(page, "value").fill(JSON.stringify(`${"word ".repeat(200)}\n`.repeat(60)));
  await call(page);
  await shows(outcome(page), "Clipped");
  assert.doesNotMatch(await outcome(page).locator("pre").textContent(), /\\n/);
});

test("figures say whether they are a new or a warm instance's", async (t) => {
  const page = await open(t, tool("unruly__whoami", "warming"));
  for (const kind of ["new", "warm"]) {
    await call(page);
    await shows(outcome(page), `These figures are a ${kind} instance's`);
  }
});

test("raw JSON goes as it is typed, and the form keeps what its schema does not allow", async (t) => {
  const page = await open(t, tool("shop__order"));
  const typed =
    '{"title": 1, "count": "x", "size": "vast", "remark": "", "nickname": "", "address": [], "more": 1e400}';
  await field(page, "Raw JSON").check();
  await field(page, "Arguments as JSON").fill("{");
  await field(page, "Raw JSON").click();
  await shows(page.getByRole("alert"), "This is not JSON.");
  await field(page, "Arguments as JSON").fill(typed);
  assert.equal(await call(page), typed);
  await shows(outcome(page), "invalid_arguments");
  await field(page, "Raw JSON").uncheck();
  assert.equal(await call(page), typed.replaceAll(" ", ""));
});

test("a fault shows at its field, which takes the focus", async (t) => {
  const page = await open(t, tool("shop__order"));
  await field(page, "count").fill("12x");
  await press(page, "Call");
  assert.match(await focusedDescription(page), /^Write a number/);
  await shows(outcome(page), "Nothing was sent.");

  for (const name of ["title", "count", "remark"]) await field(page, name).fill("1");
  await field(page, "size").selectOption("small");
  await field(page, "tags").fill('["a", 2]');
  await field(page, "zip/code").fill("123456");
  await call(page);
  await shows(outcome(page), "invalid_arguments");
  await shows(page.locator(".field"), /^tags.*\/tags\/1: .*"string"/);
  await shows(page.locator(".field"), /^zip\/code.*5 characters/);
  assert.equal(await page.locator("[aria-invalid]").count(), 2);
});

test("a recursive schema ends in a JSON field", async (t) => {
  const page = await open(t, tool("shop__order"));
  await field(page, "chain").check();
  await page.getByRole("textbox", { name: "next" }).fill("0");
  assert.match(await call(page), /"chain":\{"next":\{"next":\{"next":0}}}/);
});

test("a result keeps its digits, and a huge one is clipped", async (t) => {
  const page = await open(t, tool("unruly__echo"));
  await field(page, "value").fill(`[${BIG}, -9007199254740993]`);
  await call(page);
  await shows(outcome(page), `[ ${BIG}, -9007199254740993 ]`);

  await link(page, "unruly__flood").click();
  await field(page, "text").fill("1000000");
  await call(page);
  await shows(outcome(page), "Clipped to the first 50,000 of 1,000,002 characters.");
  assert.equal((await outcome(page).locator("pre").textContent()).length, 50_000);
});

test("a picture is shown, and other attachments are only named", async (t) => {
  const page = await open(t, tool("unruly__draw"));
  await call(page);
  await shows(outcome(page), "image/png 4 Baudio/wav 4 Bapplication/pdf 4 B");
  const sources = await outcome(page)
    .locator("[src]")
    .evaluateAll((all) => all.map((it) => it.src));
  assert.deepEqual(sources, ["data:image/png;base64,iVBORw=="]);
});

test("a crash shows what it took, and a call that hangs can be stopped", async (t) => {
  const page = await open(t, tool("unruly__note"));
  await field(page, "text").fill("a");
  await field(page, "then").fill("panic");
  await call(page);
  await shows(outcome(page), /^Errortrap.*flux capacitor.*effects may have happened/s);
  assert.match((await figures(outcome(page))).Fuel, /^[1-9]/);

  await field(page, "then").fill("sleep");
  await press(page, "Call");
  await press(page, "Stop");
  await shows(outcome(page), "Stopped.");
  await shows(page.locator("button:focus"), "Call");
});
