// What the guard made of a text: the response that its events add up to, and the events themselves.

import { html } from "./dom.js";
import { count, counted } from "./format.js";
import { jsonTextBlock, textBlock, withLineBreaks } from "./text.js";
import { badge, code, disclosure, note, row, table, usageFigures } from "./widgets.js";

const MOST_EVENTS = 1000;

function callsOf(events) {
  const calls = new Map();
  for (const { type, index, name, fragment } of events) {
    if (type === "call-start") calls.set(index, { name, text: "", isReleased: false });
    const call = calls.get(index);
    if (call && type === "call-args") call.text += fragment;
    if (call && type === "call-end") call.isReleased = true;
  }
  return [...calls.values()];
}

function eventTable(events) {
  const columns = [
    ["At byte", (it) => count(it.at), "figure"],
    ["Event", (it) => it.type, "time"],
    ["Holds", ({ at, type, ...rest }) => code(withLineBreaks(JSON.stringify(rest))), "wide"],
  ];
  return [
    table("Events", columns, events.slice(0, MOST_EVENTS)),
    events.length > MOST_EVENTS && note(`These are the first ${count(MOST_EVENTS)}.`),
  ];
}

export function guardOutcome({ events, usage }) {
  const ofType = (type) => events.filter((event) => event.type === type);
  const joined = (title, type) => {
    const text = ofType(type).reduce((all, event) => all + event.text, "");
    return text && [html("h3", {}, title), textBlock(text)];
  };
  const call = ({ name, text, isReleased }) => [
    row(html("h3", {}, "Call"), code(name), badge(isReleased ? "released" : "not released")),
    jsonTextBlock(text),
  ];
  return [
    usageFigures(usage),
    note("After a first run, the figures are usually a warm instance's, and leave out its start."),
    joined("Reasoning", "reasoning"),
    joined("Content", "content"),
    callsOf(events).map(call),
    joined("Hint", "hint"),
    ofType("stop").map(({ reason }) => row(html("h3", {}, "Stop"), badge(reason))),
    disclosure(counted(events.length, "event"), () => eventTable(events)),
  ];
}
