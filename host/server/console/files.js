// The files that are uploaded to a data source.

import { allItems } from "./api.js";
import { askToConfirm } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { save } from "./download.js";
import { bytes, counted, moment } from "./format.js";
import { roughly } from "./json.js";
import { visible } from "./visible.js";
import {
  actionForm,
  button,
  card,
  choices,
  code,
  empty,
  failure,
  labelled,
  note,
  notice,
  pagedTable,
  row,
} from "./widgets.js";

function readers(tools) {
  if (tools.length === 0) {
    return notice(
      "No tool reads these files yet. Give this data source one of the body type ",
      code("manual_upload"),
      ".",
    );
  }
  return note(
    "Read by ",
    tools.map((it, index) => [index > 0 && ", ", code(it.tool_name)]),
    ".",
  );
}

/** Uploads each chosen file, and reports those that were refused. One refusal does not stop the others. */
function uploadForm({ maxSize, put, onDone }) {
  const input = html("input", { type: "file", multiple: true, required: true });
  const help = `Up to ${bytes(maxSize)} each. A file replaces one of the same name.`;
  return actionForm("Upload", labelled("Files to upload", input, help), async () => {
    const files = [...input.files];
    const refusals = [];
    for (const file of files) {
      try {
        if (file.size > roughly(maxSize)) throw new Error(`it is larger than ${bytes(maxSize)}.`);
        await put(file);
      } catch (error) {
        if (error.name === "AbortError") throw error;
        refusals.push(failure({ message: [visible(file.name), ` was not uploaded: ${error.message}`] }));
      }
    }
    input.value = "";
    await onDone();
    const uploaded = files.length - refusals.length;
    return html(
      "div",
      { class: "stack" },
      uploaded > 0 && note(`Uploaded ${counted(uploaded, "file")}.`),
      refusals,
    );
  });
}

export async function filesPage({ route, inScope, link }) {
  const sources = await allItems(inScope, "data-sources");
  if (sources.length === 0) {
    const advice = [
      code("toolcell apply"),
      " makes one. Its ",
      code("manual_upload"),
      " tool reads what you upload here.",
    ];
    return empty("No data sources yet", advice);
  }
  const chosen = route.source ? sources.find(({ id }) => id === route.source) : sources[0];
  const tabs = choices(
    "Data source",
    sources.map((it) => [it.name, link({ source: it.id }), it === chosen]),
  );
  // An upload must not go to another data source than the address names.
  if (!chosen) return [tabs, empty("There is no such data source", "Choose another above.")];

  const path = `data-sources/${chosen.id}`;
  const pathOf = ({ name }) => `${path}/files/${encodeURIComponent(name)}`;
  const [listing, problem] = [html("div", { class: "stack" }), html("div", { "aria-live": "polite" })];
  const download = (file) =>
    inScope(pathOf(file), { asFile: true }).then(
      (blob) => {
        fill(problem);
        save(blob, file.name);
      },
      (error) => fill(problem, failure(error)),
    );
  const askToDelete = (file) =>
    askToConfirm({
      title: "Delete this file?",
      warning: html("p", {}, code(visible(file.name)), " is deleted for good."),
      label: "Delete",
      work: () => inScope(pathOf(file), { method: "DELETE" }).then(update),
    });
  const columns = [
    ["Name", (it) => visible(it.name), "wide"],
    ["Type", (it) => it.content_type],
    ["Size", (it) => bytes(it.size), "figure"],
    ["Uploaded", (it) => moment(it.updated_at), "time"],
    [
      "Actions",
      (it) =>
        row(
          button("Download", () => download(it)),
          button("Delete…", () => askToDelete(it)),
        ),
      "time",
    ],
  ];
  async function update() {
    const load = (after) => inScope(`${path}/files`, { query: { after } });
    const [quota, table] = await Promise.all([
      inScope(`${path}/quota`),
      pagedTable("Files", columns, load, empty("No files yet", "Upload one above."), "Show more"),
    ]);
    fill(listing, note(`${bytes(quota.used)} used, and room for ${bytes(quota.available)} more.`), table);
    return quota;
  }

  const [quota, tools] = await Promise.all([update(), allItems(inScope, "configured-tools")]);
  const isReader = (it) => it.data_source_id === chosen.id && it.body.tool_body_type === "manual_upload";
  const put = (file) => inScope(pathOf(file), { method: "PUT", body: file });
  const form = uploadForm({ maxSize: quota.max_file_size, put, onDone: update });
  return [tabs, readers(tools.filter(isReader)), card(form), problem, listing];
}
