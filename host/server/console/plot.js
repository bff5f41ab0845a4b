// A bar plot over time. Positions are percentages, so the plot fits any width while its text keeps its size.

import { html, svg } from "./dom.js";
import { moment } from "./format.js";

const DAY_MS = 86_400_000;

/** The least round number from `value` up whose half is whole. */
function roundTop(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((it) => it * power).find((top) => top >= value && top % 2 === 0);
}

function valueAxis(top, format) {
  return [0, 0.5, 1].map((share) => {
    const y = `${100 - share * 100}%`;
    return [
      svg("line", { x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, format(top * share)),
    ];
  });
}

function timeAxis(start, span) {
  const day = span > DAY_MS / 2 ? { weekday: "short" } : {};
  const style = { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return ["start", "middle", "end"].map((anchor, index) => {
    const label = new Date(start + (span * index) / 2).toLocaleString("en", style);
    return svg("text", { x: `${index * 50}%`, y: "100%", dy: 18, "text-anchor": anchor }, label);
  });
}

/** Each of `series` is `{name, tone, value}`, and is drawn in front of those before it. */
export function plot({ title, unit, summary, format, series, points, stepMs }) {
  const top = roundTop(Math.max(...series.flatMap(({ value }) => points.map(value))));
  const width = 100 / points.length;
  const step = (point, index) => {
    const bar = ({ tone, value }) => {
      const height = Math.max((100 * value(point)) / top, 1);
      const across = { x: `${(index + 0.1) * width}%`, width: `${0.8 * width}%` };
      const up = { y: `${100 - height}%`, height: `${height}%` };
      return value(point) > 0 && svg("rect", { class: tone, ...across, ...up });
    };
    const values = series.map(({ name, value }) => `${name}: ${format(value(point))}`);
    return svg("g", {}, svg("title", {}, [moment(point.time_ms), ...values].join("\n")), series.map(bar));
  };
  const legend = series.map(({ name, tone }) => html("span", { class: `key ${tone}` }, name));
  return html(
    "figure",
    { class: "card plot" },
    html(
      "figcaption",
      { class: "row" },
      html("h2", {}, title),
      html("span", { class: "unit" }, unit),
      legend,
    ),
    svg(
      "svg",
      { role: "img", "aria-label": `${title}: ${summary}` },
      valueAxis(top, format),
      timeAxis(points[0].time_ms, points.length * stepMs),
      points.map((point, index) => point.calls > 0 && step(point, index)),
    ),
  );
}
