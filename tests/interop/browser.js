// Chromium, for the tests in which a person follows a link.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const QUIET = ["background-networking", "component-update", "sync", "quic"].map((it) => `--disable-${it}`);

export function launchBrowser() {
  assert.ok(process.env.CHROMIUM, "CHROMIUM must name the browser");
  return chromium.launch({ executablePath: process.env.CHROMIUM, args: QUIET });
}

/** Opens a link without cookies, and returns what `act` makes of the page. */
export async function visit(browser, link, act) {
  const page = await browser.newPage();
  try {
    await page.goto(String(link));
    return await act(page);
  } finally {
    await page.close();
  }
}
