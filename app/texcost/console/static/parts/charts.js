// Plots. Marks differ in shape or dash as well as colour, and every plot has a text alternative.

import { h, svg } from "../lib/dom.js";
import { amount, count, largest, percent, whole } from "../lib/words.js";

const [WIDTH, HEIGHT] = [480, 290];
const MARGIN = { left: 66, right: 20, top: 12, bottom: 46 };

/** Round values that enclose `low` to `high`. */
function ticks(low, high, leastStep = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / 5, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, n) => Number(((first + n) * step).toPrecision(12)));
}

const scale = (values, from, to) => (value) =>
  from + ((to - from) * (value - values[0])) / (values.at(-1) - values[0]);

/** An axis is `{title, ticks, format}`. `marks(x, y)` draws with the two scales. */
function plot(description, across, up, marks) {
  const [left, right, top, bottom] = [MARGIN.left, WIDTH - MARGIN.right, MARGIN.top, HEIGHT - MARGIN.bottom];
  const [x, y] = [scale(across.ticks, left, right), scale(up.ticks, bottom, top)];
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    up.ticks.map((tick) => [
      svg("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { class: "end", x: left - 8, y: y(tick) + 4 }, up.format(tick)),
    ]),
    across.ticks.map((tick) => svg("text", { x: x(tick), y: bottom + 18 }, across.format(tick))),
    svg("text", { x: (left + right) / 2, y: HEIGHT - 6 }, across.title),
    svg("text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, up.title),
    marks(x, y),
  );
}

export function searchCurve({ best, mean = [] }) {
  const values = [...best, ...mean];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const line = (series, style, x, y) =>
    svg("polyline", { class: style, points: series.map((value, n) => `${x(n)},${y(value)}`).join(" ") });
  return plot(
    `The search's best fitness went from ${amount(best[0])} to ${amount(best.at(-1))}.`,
    { title: "Generation", ticks: ticks(0, best.length - 1, 1), format: whole },
    { title: "Fitness (lower is better)", ticks: ticks(low, high, Math.abs(high) / 1000), format: String },
    (x, y) => [line(mean, "guide", x, y), line(best, "curve", x, y)],
  );
}

export function calibrationPlot(bins) {
  const axis = (title) => ({ title, ticks: ticks(0, 1), format: (share) => `${whole(100 * share)}%` });
  const most = largest(bins.map(({ images }) => images));
  const words = ({ probability, accuracy, images }) =>
    `Said ${percent(probability)}, right ${percent(accuracy)}, on ${count(images, "image")}.`;
  const dot = (bin, x, y) => {
    const place = { cx: x(bin.probability), cy: y(bin.accuracy), r: 3 + 8 * Math.sqrt(bin.images / most) };
    return svg("circle", place, svg("title", null, words(bin)));
  };
  return plot(
    bins.map(words).join(" "),
    axis("Probability given"),
    axis("How often it was right"),
    (x, y) => [
      svg("line", { class: "guide", x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
      bins.map((bin) => dot(bin, x, y)),
    ],
  );
}

/** `rows` are `{name, value, text, marked}`. Where some are marked, the others are drawn pale. */
export function bars(rows, most = largest(rows.map(({ value }) => value))) {
  const bar = ({ name, value, text, marked = true }) => [
    h("dt", { title: name }, name),
    h("dd.bar", {
      class: !marked && "pale",
      "--share": Math.max(value, 0) / (most || 1),
      "aria-hidden": "true",
    }),
    h("dd.number", null, text),
  ];
  return h("dl.bars", null, rows.map(bar));
}

/** An estimate inside its interval, on a line from 0 to `most`. */
export const whisker = (value, [low, high], most) =>
  h("span.whisker", {
    "--low": low / most,
    "--high": high / most,
    "--at": value / most,
    "aria-hidden": "true",
  });
