// Uploading, downloading and deleting a data source's files.

import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { ask, cells, dialog, field, link, open, press, shows } from "./stage.js";

const MARKUP_NAME = `<img class="planted" src=x> #?%é.html`;
const main = (page) => page.getByRole("main");
const file = (name, content) => ({
  name,
  mimeType: "application/vnd.ms-excel",
  buffer: Buffer.from(content),
});

async function upload(page, ...files) {
  await field(page, "Files to upload").setInputFiles(files);
  await press(page, "Upload");
}

test("files are uploaded, read by the tool, downloaded and deleted", async (t) => {
  await ask("filing", "data-sources", { name: "Other", uri: "manual:" });
  const { id } = await ask("filing", "data-sources", {
    name: "Prices",
    uri: "manual:",
    upload_quota: "1KiB",
  });
  const body = { tool_body_type: "manual_upload" };
  await ask("filing", "configured-tools", {
    name: "prices",
    intent: "data_exchange",
    data_source_id: id,
    body,
  });

  const page = await open(t, "files?tenant=filing&env=prod");
  await shows(main(page), "No tool reads these files yet.");
  await link(page, "Prices").click();
  await shows(main(page), "Read by configured__prices.");
  const bytes = [0, 255, 13, 10];
  await upload(page, file("may.csv", "tea,3"), file("big.txt", "x".repeat(1025)), file(MARKUP_NAME, bytes));
  await shows(main(page), "Uploaded 2 files.");
  await shows(page.getByRole("alert"), "big.txt was not uploaded: this data source's files may take");
  await shows(main(page), "9 B used");
  assert.deepEqual(
    (await cells(page, "Files")).map((row) => row.slice(0, 3)),
    [
      [MARKUP_NAME, "text/html", "4 B"],
      ["may.csv", "text/csv", "5 B"],
    ],
  );
  const read = await ask("filing", "tools/configured/prices", { operation: "get", key: "may.csv" });
  assert.equal(read.content, "tea,3");

  const first = (name) => page.getByRole("button", { name }).first().click();
  const [download] = await Promise.all([page.waitForEvent("download"), first("Download")]);
  assert.deepEqual([...(await buffer(await download.createReadStream()))], bytes);
  await first("Delete…");
  await shows(dialog(page), MARKUP_NAME);
  await press(page, "Delete");
  await shows(main(page), "5 B used");
  assert.deepEqual(
    (await cells(page, "Files")).map(([name]) => name),
    ["may.csv"],
  );
});

test("a link to a data source that is gone opens no other", async (t) => {
  await ask("misfiling", "data-sources", { name: "Other", uri: "manual:" });
  const page = await open(t, "files?tenant=misfiling&env=prod&source=gone");
  await shows(main(page), "There is no such data source");
  assert.equal(await field(page, "Files to upload").count(), 0);
});
