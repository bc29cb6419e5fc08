// One prediction: the decision, and the arithmetic behind it.

import { h } from "../lib/dom.js";
import { amount, count, exact, probability, quoted, sum } from "../lib/words.js";
import { bars } from "./charts.js";
import { badge, card, hint, notice, table } from "./layout.js";

const [MOST_CLASSES, MOST_DECISIONS] = [8, 3];
const NEGLIGIBLE = 0.001;

const small = (value) => (value > 0 && value < NEGLIGIBLE ? `<${NEGLIGIBLE}` : amount(value));

function reason({ label, likeliest, probabilities, expected_costs: costs, review }, grid, native) {
  const [decided, chance] = [quoted(label), (name) => probability(probabilities[name])];
  if (review) {
    return (
      `A review costs ${exact(grid.review)}, and the best decision, ${decided}, ` +
      `is expected to cost ${amount(costs[label])}.`
    );
  }
  if (native) return "This model decides by its method's own vote, and not by the expected costs below.";
  if (
    Object.keys(grid.min_recall).length &&
    Object.values(costs).some((cost) => cost < costs[label] * (1 - 1e-9))
  ) {
    return `${decided} is not the cheapest decision here. It is chosen to keep the least recall that the costs ask for.`;
  }
  if (label === likeliest)
    return `${decided} is the likeliest class (${chance(label)}), and the least costly decision.`;
  return (
    `${quoted(likeliest)} is likelier (${chance(likeliest)} against ${chance(label)}), but deciding it is expected ` +
    `to cost ${amount(costs[likeliest])}, and deciding ${decided} only ${amount(costs[label])}.`
  );
}

/** Each term of the expected costs of the few `decisions`. The totals are the server's. */
function arithmetic({ probabilities, expected_costs }, { classes, matrix }, decisions) {
  const places = decisions.map((label) => classes.indexOf(label));
  const terms = classes
    .map((label, row) => ({
      label,
      p: probabilities[label],
      costs: places.map((column) => matrix[row][column]),
    }))
    .sort((one, other) => other.p * sum(other.costs) - one.p * sum(one.costs));
  const shown = terms.slice(0, MOST_CLASSES).sort((one, other) => other.p - one.p);
  const rest = terms.slice(MOST_CLASSES);
  const term = (p, cost) => [h("span.hint", null, `× ${exact(cost)} = `), small(p * cost)];
  const rows = shown.map(({ label, p, costs }) => [
    label,
    probability(p),
    ...costs.map((cost) => term(p, cost)),
  ]);
  if (rest.length) {
    const others = decisions.map((_, at) => small(sum(rest.map(({ p, costs }) => p * costs[at]))));
    rows.push([
      count(rest.length, "other class", "other classes"),
      probability(sum(rest.map(({ p }) => p))),
      ...others,
    ]);
  }
  rows.push(["Expected cost", "", ...decisions.map((label) => small(expected_costs[label]))]);
  const headings = [
    "If the truth is",
    "#Probability",
    ...decisions.map((label) => `#Deciding ${quoted(label)}`),
  ];
  return h("div.totalled", null, table(headings, rows));
}

/** `grid` holds the costs that it was decided under. `native` says that the method's own vote decided. */
export function explanation(prediction, picture, grid, native) {
  const { label, likeliest, probabilities, expected_costs: costs } = prediction;
  const cheapest = grid.classes.toSorted((one, other) => costs[one] - costs[other]);
  const likely = grid.classes.toSorted((one, other) => probabilities[other] - probabilities[one]);
  const chart = (title, names, values, format, marked, most) => {
    const bar = (name) => ({
      name,
      value: values[name],
      text: format(values[name]),
      marked: name === marked,
    });
    return h("div.stack", null, h("h3", null, title), bars(names.slice(0, MOST_CLASSES).map(bar), most));
  };
  const verdict = h(
    "div.stack",
    null,
    hint(prediction.file),
    h(
      "h2.verdict",
      null,
      prediction.review ? "Send to a person" : ["Decision: ", h("strong", null, label)],
      prediction.unfamiliar && badge("warning", "unfamiliar"),
    ),
    h("p", null, reason(prediction, grid, native)),
    prediction.unfamiliar &&
      notice(
        "warning",
        "This image is unlike those that the model learnt from. Do not rely on these figures.",
      ),
    h(
      "div.columns.tight",
      null,
      chart("How likely each class is", likely, probabilities, probability, likeliest, 1),
      chart("What each decision is expected to cost", cheapest, costs, small, label),
    ),
  );
  return card(
    null,
    h("div.decision", null, picture, verdict),
    h("h3", null, "Why: probability × cost, added up"),
    arithmetic(prediction, grid, [...new Set([label, likeliest, ...cheapest])].slice(0, MOST_DECISIONS)),
  );
}
