// How decisions did against the truth: the main figures, and the confusion matrix weighted by cost.

import { h } from "../lib/dom.js";
import { amount, count, exact, largest, percent, quoted, range, sum, whole } from "../lib/words.js";
import { whisker } from "./charts.js";
import { classTable, MOST_GRID_CLASSES } from "./class-table.js";
import { figure, figures, hint, table } from "./layout.js";

const [MOST_READ_AT_A_GLANCE, MOST_PAIRS] = [12, 8];

export function scoreFigures(scores) {
  const { cost, cost_interval: interval, saving } = scores;
  const line = whisker(cost, interval, 1.15 * interval[1] || 1);
  const gain = saving
    ? `${saving > 0 ? "saves" : "adds"} ${amount(Math.abs(saving))} per image`
    : "changes nothing";
  return figures(
    figure("Cost per image", amount(cost), [line, `95% interval: ${range(interval)}`]),
    figure("Cost of taking the likeliest class", amount(scores.likeliest_cost), `Weighing the costs ${gain}`),
    figure(
      "Accuracy",
      percent(scores.accuracy),
      `On ${count(scores.images, "image")} in ${count(scores.groups, "group")}${scores.review_rate ? ", reviewed or not" : ""}`,
    ),
    scores.review_rate > 0 &&
      figure("Sent for review", percent(scores.review_rate), "Where a person is cheaper"),
  );
}

function dearestPairs({ classes }, counts, costs) {
  const pairs = counts.flatMap((line, row) =>
    line.flatMap((images, column) => (images && row !== column ? [{ row, column, images }] : [])),
  );
  const rows = pairs
    .sort((one, other) => costs[other.row][other.column] - costs[one.row][one.column])
    .slice(0, MOST_PAIRS)
    .map(({ row, column, images }) => [
      classes[row],
      classes[column],
      whole(images),
      amount(costs[row][column]),
    ]);
  return (
    rows.length > 0 && [
      h("h3", null, "The mistakes that cost most in all"),
      table(["True class", "Decided", "#Images", "#Total cost"], rows),
    ]
  );
}

/** `matrix` holds the costs. With `before`, each count says how it differs from that one's. */
export function confusion(scores, matrix, before = scores) {
  const { classes, confusion_matrix: counts } = scores;
  const costs = counts.map((line, row) => line.map((images, column) => images * matrix[row][column]));
  const most = largest(costs.map(largest)) || 1;

  function cell(row, column) {
    const [images, cost, right] = [counts[row][column], costs[row][column], row === column];
    const moved = images - before.confusion_matrix[row][column];
    const title =
      `${count(images, "image")} of ${quoted(classes[row])} decided as ${quoted(classes[column])}, ` +
      `at ${exact(matrix[row][column])} each`;
    return h(
      "td.tally",
      { title, class: right ? "right" : !images && "none", "--heat": cost && 0.12 + (0.88 * cost) / most },
      whole(images),
      moved !== 0 && h("span.moved", null, `${moved > 0 ? "+" : "−"}${whole(Math.abs(moved))}`),
      cost > 0 && h("small", null, `cost ${amount(cost)}`),
    );
  }

  function found(row) {
    const { value, low, high } = scores.recall[classes[row]];
    const bounds = range([low, high], (share) => whole(100 * share));
    return h("td.last", null, value === null ? "–" : [percent(value), h("small", null, bounds)]);
  }

  const decisions = classes.length > MOST_GRID_CLASSES ? [] : classes;
  return [
    classes.length > MOST_READ_AT_A_GLANCE && dearestPairs(scores, counts, costs),
    classTable({ name: "Confusion matrix", classes, decisions, cell, last: { title: "Found", cell: found } }),
    hint(
      "Each cell counts images. Blue ones are right, and the deeper the orange, the more those mistakes cost in all. ",
      "“Found” is the class's recall, with its 95% interval.",
      scores.review_rate > 0 && " Images sent for review are counted and priced as if they had not been.",
      before !== scores && " A tag with + or − is the change from the model's own costs.",
    ),
  ];
}

/** A lower bound, since moves in opposite directions cancel in the counts. */
export const decisionsMoved = (scores, before) =>
  sum(
    scores.confusion_matrix.flatMap((line, row) =>
      line.map((n, at) => Math.max(n - before.confusion_matrix[row][at], 0)),
    ),
  );
