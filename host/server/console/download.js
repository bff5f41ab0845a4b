// Hands a file to the browser to save.

import { html } from "./dom.js";

/** How long a download's address works. The browser may first ask where to save the file. */
const DOWNLOAD_MS = 60_000;

export function save(blob, name) {
  // The address has the console's origin, so it must not have a type that the browser would show as a page.
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}
