// The status updaters, and the runs of one.

import { allItems } from "./api.js";
import { fill, html } from "./dom.js";
import { count, counted, duration, moment } from "./format.js";
import {
  action,
  badge,
  chosenHeading,
  code,
  empty,
  failure,
  muted,
  note,
  pagedTable,
  table,
} from "./widgets.js";

const COUNTS = ["Pages", "Updated", "Unchanged", "Missed", "Malformed", "Skipped"];
const POLL_MS = 1000;

function outcome(run) {
  const faults = [run.error, run.first_malformed].filter(Boolean);
  return [badge(run.status), faults.map((text) => html("p", { class: "error" }, text))];
}

const RUN_COLUMNS = [
  ["Started", (it) => moment(it.started_at), "time"],
  ["Trigger", (it) => it.trigger],
  ["Outcome", outcome, "wide"],
  ["Time", (it) => duration((new Date(it.finished_at) - new Date(it.started_at)) * 1000), "figure"],
  ...COUNTS.map((title) => [title, (it) => count(it[title.toLowerCase()]), "figure"]),
];

function updaterTable(updaters, link) {
  const next = (it) => (it.next_run_at ? moment(it.next_run_at) : muted("none"));
  const last = (it) => [badge(it.last_run_error ? "error" : "success"), " ", moment(it.last_run_at)];
  const name = (it) => [
    html("a", { href: link({ updater: it.id }) }, it.name),
    it.running && [" ", badge("running")],
  ];
  const columns = [
    ["Updater", name],
    ["Schedule", (it) => [code(it.cron_expression), " ", muted(it.timezone)]],
    ["Last run", (it) => (it.last_run_at ? last(it) : muted("none")), "time"],
    ["Next run", (it) => (it.status === "active" ? next(it) : badge(it.status)), "time"],
  ];
  return table("Updaters", columns, updaters);
}

export async function updatersPage({ route, inScope, link }) {
  const list = () => allItems(inScope, "status-updaters");
  let updaters = await list();
  if (updaters.length === 0) {
    const advice = [code("toolcell apply"), " makes one. It asks a provider what became of each message."];
    return empty("No status updaters yet", advice);
  }
  const chosen = updaters.find(({ id }) => id === route.updater) ?? updaters[0];
  const path = `status-updaters/${chosen.id}`;
  const isRunning = () => updaters.some(({ id, running }) => id === chosen.id && running);
  const runTable = () => {
    const load = (after) => inScope(`${path}/runs`, { query: { after } });
    const none = isRunning()
      ? empty("Its first run is under way", "A run is listed here when it has ended.")
      : empty("No runs yet", "Wait for its tick, or run it now.");
    return pagedTable("Runs", RUN_COLUMNS, load, none);
  };
  const overview = html("div", {}, updaterTable(updaters, link));
  const runs = html("div", { class: "stack" }, await runTable());

  /** Redraws only if the updaters have changed, since drawing loses the focus and the older runs. */
  const update = async (latest) => {
    if (JSON.stringify(latest) === JSON.stringify(updaters)) return;
    updaters = latest;
    fill(overview, updaterTable(updaters, link));
    const table = await runTable();
    if (updaters === latest) fill(runs, table);
  };
  // Leaving the page fails the next request, which ends the loop.
  const followRuns = async () => {
    while (updaters.some(({ running }) => running)) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      await update(await list());
    }
  };
  const runNow = async () => {
    const started = updaters.map((it) => (it.id === chosen.id ? { ...it, running: true } : it));
    const [run] = await Promise.allSettled([inScope(`${path}/run`, { body: "" }), update(started)]);
    await update(await list());
    if (run.status === "rejected") throw run.reason;
    return note(run.value.error ? "The run failed." : `The run read ${counted(run.value.events, "event")}.`);
  };
  followRuns().catch((error) => overview.append(failure(error)));
  return [overview, chosenHeading(`Runs of ${chosen.name}`), action("Run now", runNow), runs];
}
