// Calls, latency and fuel over time, and for an admin the busiest scopes.

import { html } from "./dom.js";
import { count, counted, duration, moment, short } from "./format.js";
import { roughly } from "./json.js";
import { plot } from "./plot.js";
import { isSameScope, scopeName } from "./route.js";
import { choices, disclosure, empty, figures, table } from "./widgets.js";

const PERIODS = { 15: "15 minutes", 60: "1 hour", 360: "6 hours", 1440: "1 day", 10080: "7 days" };

const mean = (it) => (it.calls > 0 ? it.duration_us / it.calls : 0);

/** The table columns of usage. `errorsLink` returns the address of an item's failed calls in the audit trail. */
function measures(errorsLink) {
  const errors = (it) =>
    it.errors > 0 ? html("a", { href: errorsLink(it), title: "Show in Audit" }, count(it.errors)) : "0";
  return [
    ["Calls", (it) => count(it.calls), "figure"],
    ["Errors", errors, "figure"],
    ["Mean time", (it) => duration(mean(it)), "figure"],
    ["Longest", (it) => duration(it.max_duration_us), "figure"],
    ["Fuel", (it) => short(it.fuel), "figure"],
  ];
}

function totalOf(points) {
  const sum = (name) => [name, points.reduce((total, point) => total + roughly(point[name]), 0)];
  const max_duration_us = Math.max(...points.map((point) => point.max_duration_us));
  return { ...Object.fromEntries(["calls", "errors", "fuel", "duration_us"].map(sum)), max_duration_us };
}

function plots({ points, step_ms }, total) {
  const step = step_ms === 60_000 ? "minute" : `${step_ms / 60_000} minutes`;
  const common = { points, stepMs: step_ms, unit: `per ${step}`, format: short };
  return [
    plot({
      ...common,
      title: "Calls",
      summary: `${counted(total.calls, "call")}, of which ${count(total.errors)} failed`,
      series: [
        { name: "calls", tone: "strong", value: (it) => it.calls },
        { name: "errors", tone: "alarm", value: (it) => it.errors },
      ],
    }),
    plot({
      ...common,
      title: "Latency",
      unit: "of one call",
      format: duration,
      summary: `${duration(mean(total))} on average, and ${duration(total.max_duration_us)} at most`,
      series: [
        { name: "longest", tone: "faint", value: (it) => it.max_duration_us },
        { name: "mean", tone: "strong", value: mean },
      ],
    }),
    plot({
      ...common,
      title: "Fuel",
      summary: `${count(total.fuel)} in all`,
      series: [{ name: "fuel", tone: "strong", value: (it) => roughly(it.fuel) }],
    }),
  ];
}

function overTime(usage, total, errorsLink) {
  if (total.calls === 0) return empty("No calls in this period", "Choose a longer one, or try a tool.");
  const errorsOfStep = ({ time_ms }) => errorsLink({ since: time_ms, until: time_ms + usage.step_ms });
  const columns = [["From", (it) => moment(it.time_ms), "time"], ...measures(errorsOfStep)];
  const busy = usage.points.filter((point) => point.calls > 0);
  return [
    figures(measures(() => errorsLink()).map(([name, figure]) => [name, figure(total)])),
    html("div", { class: "plots" }, plots(usage, total)),
    disclosure("The plots as a table", () => table("Usage over time", columns, busy)),
  ];
}

export async function usagePage({ route, inScope, request, isAdmin, link }) {
  const minutes = Object.hasOwn(PERIODS, route.minutes) ? route.minutes : "60";
  const [usage, all] = await Promise.all([
    inScope("usage", { query: { minutes } }),
    isAdmin && request("v1/admin/usage", { query: { minutes } }),
  ]);
  const period = ([length, label]) => [label, link({ minutes: length }), length === minutes];
  const scopeLink = ({ tenant, env }) =>
    html("a", { href: link({ tenant, env, minutes }) }, scopeName({ tenant, env }));
  const since = usage.points[0].time_ms;
  const errorsLink = (narrower) => link({ view: "audit", outcome: "error", since, ...narrower });
  const errorsOfScope = ({ tenant, env }) => errorsLink({ tenant, env });
  const total = totalOf(usage.points);
  // Calls go on between the two answers, so the open scope's row takes the total that the plots have.
  const scopes = (all.scopes ?? []).map((it) => (isSameScope(it, route) ? { ...it, ...total } : it));
  return [
    choices("Period", Object.entries(PERIODS).map(period)),
    overTime(usage, total, errorsLink),
    scopes.length > 0 && [
      html("h2", {}, "Busiest scopes"),
      table("Busiest scopes", [["Scope", scopeLink], ...measures(errorsOfScope)], scopes),
    ],
  ];
}
