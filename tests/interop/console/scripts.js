// Running scripts, and the pages of a key that is offered a search or scripts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, Host } from "../host.js";
import { MARKUP } from "./plugins.js";
import { ask, cells, field, host, link, open, outcome, press, shows, signIn } from "./stage.js";

const main = (page) => page.getByRole("main");
const blocks = (page) => outcome(page).locator("pre").allTextContents();
const keyFor = (tenant, ...terms) => host.createKey("--tenant", tenant, "--env", "prod", ...terms);
const openScripts = (context, tenant, ...terms) =>
  open(context, "scripts", { key: keyFor(tenant, "--offer", "code", ...terms) });
/** A call that is not read-only, and so needs approval. */
const order = (title) =>
  `await tools.shop.order({ title: "${title}", count: 1, size: "small", remark: null, address: {} });`;

async function run(page, script) {
  await field(page, "Script").fill(script);
  await page.keyboard.press("Control+Enter");
}

/** Follows the link of a waiting script, and signs the new tab in if there is a key. */
async function openApprovals(context, page, key) {
  const opening = page.context().waitForEvent("page");
  await link(page, "the Approvals page").click();
  const tab = await opening;
  context.after(() => tab.close());
  if (key) await signIn(tab, key);
  return tab;
}

test("the sample runs, and a script is kept while other pages are visited", async (t) => {
  const page = await openScripts(t, "scripted", "--tools", "text__stats");
  await press(page, "Run");
  await shows(outcome(page), "Logs");
  assert.deepEqual(await blocks(page), ['[\n  "text__stats"\n]', "Plugins: text"]);
  await field(page, "Script").fill("return 1");
  await link(page, "Guard").click();
  await field(page, "Model output").waitFor();
  await link(page, "Scripts").click();
  assert.equal(await field(page, "Script").inputValue(), "return 1");
});

test("a script's result, logs, calls and attachments are shown, with all digits and as text", async (t) => {
  const page = await openScripts(t, "scripted");
  await field(page, "Call as user").fill("ada");
  await run(
    page,
    `const big: bigint = await tools.unruly.echo({ value: 9007199254740993n });
     console.log(big, "${MARKUP}");
     const { attachments } = await tools.unruly.draw();
     await tools["<b class=planted>"]().catch(() => {});
     return [big, 2n ** 70n, "${MARKUP}", attachments[0]];`,
  );
  const calls = await cells(page, "Calls");
  assert.deepEqual(
    calls.map((row) => row.slice(0, 2)),
    [
      ["unruly__echo", "ok"],
      ["unruly__draw", "ok"],
      ["<b class=planted>", "unknown_tool"],
    ],
  );
  const [result, logs] = await blocks(page);
  assert.ok(result.startsWith(`[\n  9007199254740993,\n  1180591620717411303424,\n  "${MARKUP}",`), result);
  assert.equal(logs, `9007199254740993 ${MARKUP}`);
  await outcome(page).getByRole("img", { name: "image/png" }).waitFor();
  const entry = await eventually(
    async () => (await ask("scripted", "audit?user=ada"))[0],
    "the user's call in the audit trail",
  );
  assert.equal(entry.user, "ada");
  await page.setViewportSize({ width: 340, height: 640 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340);
});

test("a failure has its line, its logs and the calls that had run", async (t) => {
  const page = await openScripts(t, "scripted");
  const thrown = `throw new Error("${MARKUP}");`;
  await run(page, `console.log("before");\nawait tools.text.stats({ text: "a" });\n${thrown}`);
  assert.deepEqual(await cells(page, "Calls"), [["text__stats", "ok", ""]]);
  const [message, logs] = await blocks(page);
  assert.match(message, /^the script failed at line 3: /);
  assert.ok(message.endsWith(`${MARKUP}\n3 | ${thrown}`), message);
  assert.equal(logs, "before");
  assert.equal(await page.locator(".line-numbers").textContent(), "1\n2\n3");
});

test("a search shows declarations as text, and runs no script", async (t) => {
  const page = await openScripts(t, "marked");
  const search = async (words, text) => {
    await field(page, "Find declarations").fill(words);
    await page.keyboard.press("Enter");
    await shows(page.getByRole("search"), text);
  };
  await search("give a value back", "function echo(args: {value: any})");
  await search("marked", `help ${MARKUP}`);
  await shows(page.getByRole("search"), `about ${MARKUP}`);
  await search("zzzz", "No tool was found.");
  await shows(outcome(page), "The result appears here");
});

test("a waiting script leads to its approval, which can be for the rest of the script", async (t) => {
  const page = await openScripts(t, "patient", "--role", "manage");
  await run(page, `${order("first")}\n${order("second")}\nreturn "done";`);
  await shows(outcome(page), "The script waits for approval to call shop__order.");
  const tab = await openApprovals(t, page, keyFor("patient", "--role", "manage"));
  await shows(tab.locator("pre"), '"title": "first"');
  await press(tab, "Approve for the rest of the script");
  await shows(main(tab), "and so do its later calls of this tool");
  const calls = await cells(page, "Calls");
  assert.deepEqual(
    calls.map((row) => row[1]),
    ["ok", "ok"],
  );
  assert.match(calls[1][2], /"title":"second"/);
  assert.deepEqual(await blocks(page), ['"done"']);
});

test("a key that cannot list approvals is told that its script may wait, and each call is decided", async (t) => {
  const page = await openScripts(t, "humble");
  await run(page, `${order("first")}\n${order("second")}`);
  await shows(outcome(page), "may be waiting for approval");
  const asked = (title) =>
    eventually(
      async () => (await ask("humble", "approvals")).items.some((it) => it.arguments.title === title),
      `the approval of the ${title} call`,
    );
  await asked("first");
  const tab = await openApprovals(t, page, keyFor("humble", "--role", "manage"));
  await press(tab, "Approve");
  await asked("second");
  await press(tab, "Refresh");
  await shows(tab.locator("pre"), '"title": "second"');
  await press(tab, "Decline");
  assert.deepEqual(
    (await cells(page, "Calls")).map((row) => row[1]),
    ["ok", "denied"],
  );
  await shows(outcome(page), "the script failed at line 2");
});

test("Stop ends a script, and withdraws its approval", async (t) => {
  const page = await openScripts(t, "stopped", "--role", "manage");
  await run(page, order("never"));
  await shows(outcome(page), "The script waits for approval");
  await press(page, "Stop");
  await shows(outcome(page), "Stopped.");
  await page.locator("button:focus", { hasText: "Run" }).waitFor();
  const isCancelled = ({ outcome }) => outcome === "cancelled";
  await eventually(async () => (await ask("stopped", "audit")).some(isCancelled), "the cancelled script");
  await eventually(async () => (await ask("stopped", "approvals")).items.length === 0, "no approval");
});

test("a script that has given up waiting leads to its approval, and then runs again", async (t) => {
  const fresh = new Host("granted");
  fresh.write("granted.toml", "allow.keyvalue = true");
  fresh.configure('offer = ["tools", "code"]\ncode.wait = "1ms"');
  const page = await open(t, "scripts", { key: null, at: await fresh.listen() });
  t.after(() => fresh.close());
  await run(page, 'await tools.granted.put({ key: "a", text: "b" }); return "saved";');
  await shows(outcome(page), "run the script again, without the writes");
  await link(page, "Its approval").click();
  await press(page, "Approve");
  await shows(main(page), "will run, once");
  await page.goBack();
  await press(page, "Run");
  await shows(outcome(page).locator("pre"), /^"saved"$/);
});

test("without the offer of code, the page says how to get it", async (t) => {
  const page = await open(t, "scripts?tenant=acme&env=prod");
  await shows(main(page), "Start the server with --offer tools,code, or use a key whose offer has code.");
  assert.equal(await main(page).getByRole("button").count(), 0);
  const searcher = await open(t, "scripts", { key: keyFor("acme", "--offer", "search") });
  await shows(main(searcher), "Scripts are not offered");
  assert.deepEqual(await main(searcher).getByRole("button").allTextContents(), ["Search"]);
});

test("with only a search offered, Tools calls a tool through call_tool", async (t) => {
  const page = await open(t, "tools?tool=text__stats", { key: keyFor("scripted", "--offer", "search") });
  await shows(main(page), "This tool is not offered by itself");
  await shows(main(page), "Find tools with search_tools, and call them through call_tool.");
  await link(page, "call_tool").first().click();
  await field(page, "name").fill("text__stats");
  await field(page, "arguments").fill('{"text": "one two"}');
  await press(page, "Call");
  await shows(outcome(page), '"words": 2');
});

test("with only code offered, Tools shows a failed script's calls and leads to Scripts", async (t) => {
  const page = await open(t, "tools?tool=run_code", { key: keyFor("scripted", "--offer", "code") });
  await field(page, "code").fill('await tools.text.stats({ text: "a" }); throw 1;');
  await press(page, "Call");
  assert.deepEqual(await cells(page, "Calls"), [["text__stats", "ok", ""]]);
  await link(page, "a script").click();
  await field(page, "Script").waitFor();
});
