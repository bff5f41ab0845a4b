// The server and the browser, and tabs that fail their test if the console oversteps.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before } from "node:test";
import { launchBrowser } from "../browser.js";
import { eventually, Host } from "../host.js";
import { fillFolder, MARKUP } from "./plugins.js";

export const host = new Host();
export let url, adminKey;
let browser, tabs, providerHold;

/** A provider of messages, which has news of two and one event that cannot be mapped. */
const provider = createServer(async (_, response) => {
  await providerHold;
  const events = [
    { external_id: "m0", status: "delivered" },
    { external_id: "m1", status: "failed", error: `bounced ${MARKUP}` },
    { status: "delivered" },
  ];
  response.setHeader("Content-Type", "application/json").end(JSON.stringify({ events }));
});
const providerHost = () => `127.0.0.1:${provider.address().port}`;

/** Keeps the provider from answering, until the returned function is called or the test ends. */
export function holdProvider(context) {
  const { promise, resolve } = Promise.withResolvers();
  providerHold = promise;
  context.after(resolve);
  return resolve;
}

before(async () => {
  await once(provider.listen(0, "127.0.0.1"), "listening");
  fillFolder(host);
  host.configure(`code.wait = "10m"\n[delivery]\nhosts = ["${providerHost()}"]`);
  adminKey = host.createKey("--admin", "--name", "ops");
  browser = await launchBrowser();
  tabs = await browser.newContext({
    timezoneId: "Asia/Kolkata",
    permissions: ["clipboard-read", "clipboard-write"],
  });
  url = await host.listen();
});

after(async () => {
  provider.close();
  await browser?.close();
  await host.close();
});

/** Sends a request to one of the admin's routes. */
export function administer(method, path, body) {
  const headers = { Authorization: `Bearer ${adminKey}` };
  return fetch(`${url}/v1/admin/${path}`, { method, headers, body: JSON.stringify(body) });
}

/** Asks the server in the tenant's environment `prod`, by default as the admin. A `body` that is text is sent as it is. */
export async function ask(tenant, path, body, { key = adminKey, user } = {}) {
  const response = await fetch(`${url}/v1/tenants/${tenant}/envs/prod/${path}`, {
    method: body ? "POST" : "GET",
    headers: {
      Authorization: `Bearer ${key}`,
      ...(user && { "Toolcell-User": Buffer.from(user).toString("latin1") }),
    },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  return response.json();
}

async function create(tenant, path, record) {
  const created = await ask(tenant, path, record);
  assert.ok(created.id, JSON.stringify(created));
  return created.id;
}

export function audited(tenant, count) {
  return eventually(async () => (await ask(tenant, "audit")).length >= count, "the audit trail");
}

/** Makes a sender with a message for each text, and an updater for them. */
export async function withMessages(tenant, name, texts) {
  const body = { tool_body_type: "rest_api", url: `http://${providerHost()}/events` };
  const sender = await create(tenant, "configured-tools", { name, intent: "sms", body });
  await create(tenant, "status-updaters", {
    name,
    cron_expression: "0 0 29 2 *",
    updater_tool_id: await create(tenant, "configured-tools", {
      name: "poll",
      intent: "status_poller",
      body,
    }),
    sender_tool_ids: [sender],
    updater_body: { updater_body_type: "restapi", events: "/events" },
    message_config: { type: "identity" },
  });
  for (const [index, text] of texts.entries()) {
    await create(tenant, "messages", { tool_id: sender, external_id: `m${index}`, to: text, body: text });
  }
}

export async function signIn(page, key) {
  await page.getByLabel("Key", { exact: true }).fill(key);
  await page.keyboard.press("Enter");
}

/** Opens `route` in a new tab. With the key `null`, nobody signs in. The tab may also visit the origin `issuer`. */
export async function open(context, route, { key = adminKey, at = url, issuer = at } = {}) {
  const page = await tabs.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`the dialog ${dialog.message()}`));
  page.on("request", (request) => {
    const address = request.url();
    const isAllowed = [`${at}/`, `${issuer}/`, "data:"].some((start) => address.startsWith(start));
    if (!isAllowed) faults.push(`a request to ${address}`);
    if (address.includes(key ?? adminKey)) faults.push("the key in a URL");
  });
  await page.addInitScript(() => {
    addEventListener("securitypolicyviolation", (event) => reportError(new Error(event.violatedDirective)));
  });
  context.after(async () => {
    const planted = await page.locator(".planted").count();
    await page.close();
    assert.deepEqual({ faults, planted }, { faults: [], planted: 0 });
  });
  await page.goto(`${at}/#/${route}`);
  if (key) await signIn(page, key);
  return page;
}

/** Waits until the element has this text in it. */
export const shows = (locator, text) => locator.filter({ hasText: text }).first().waitFor();

export const field = (page, name) => page.getByLabel(name, { exact: true });
export const link = (page, name) => page.getByRole("link", { name, exact: true });
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const dialog = (page) => page.getByRole("dialog");
export const outcome = (page) => page.getByRole("region", { name: "Outcome" });

/** The texts of a table's cells, row by row. */
export async function cells(page, name) {
  const table = page.getByRole("table", { name, exact: true });
  await table.waitFor();
  return table.evaluate(({ tBodies: [{ rows }] }) =>
    [...rows].map((row) => [...row.cells].map((cell) => cell.textContent.trim())),
  );
}

/** The figures that stand out, by their names. */
export async function figures(locator) {
  const list = locator.locator(".figures");
  await list.waitFor();
  const pairs = await list.evaluate(({ children }) =>
    [...children].map((pair) => [pair.firstChild.textContent, pair.lastChild.textContent]),
  );
  return Object.fromEntries(pairs);
}
