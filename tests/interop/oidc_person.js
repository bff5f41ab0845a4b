// The provider and a person with a browser, as a program for the Python tests.
// It prints the issuer, then signs in for each line `{"link", "user"}` of its input, and prints `done`.

import { createInterface } from "node:readline";
import { launchBrowser, visit } from "./browser.js";
import { IdentityProvider, signInAtProvider } from "./oidc.js";

const [provider, browser] = await Promise.all([IdentityProvider.start(), launchBrowser()]);
console.log(provider.issuer);
for await (const line of createInterface({ input: process.stdin })) {
  const { link, user } = JSON.parse(line);
  await visit(browser, link, async (page) => {
    await signInAtProvider(page, user);
    await page.waitForURL(({ origin }) => origin !== provider.issuer);
  });
  console.log("done");
}
await Promise.all([browser.close(), provider.close()]);
