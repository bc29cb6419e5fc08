import { h } from "../lib/dom.js";
import { amount, count, percent, pValue, range } from "../lib/words.js";
import { badge, card, columns, hint, notes, table } from "../parts/layout.js";

const TESTS = {
  "5x2cv-f": "the 5x2cv F-test",
  mcnemar: "McNemar's test",
  "group-bootstrap": "a bootstrap over groups",
};
const points = (share) => amount(100 * share);
const MEASURES = {
  cost: { title: "Cost per image", order: "Lower", format: amount, gap: amount, best: Math.min },
  accuracy: { title: "Accuracy", order: "Higher", format: percent, gap: points, best: Math.max },
};

const nameOf = ({ method, descriptor }) => `${method} on ${descriptor}`;

function measureCard(results, measure) {
  const { title, order, format, gap, best } = MEASURES[measure];
  const [methods, descriptors] = ["method", "descriptor"].map((key) => [
    ...new Set(results.map((each) => each[key])),
  ]);
  const leading = best(...results.map((each) => each[measure]));
  const cell = (method, descriptor) => {
    const found = results.find((each) => each.method === method && each.descriptor === descriptor);
    const [leads, deviation] = [
      results.length > 1 && found[measure] === leading,
      found[`${measure}_deviation`],
    ];
    return [
      leads && badge("good", "best"),
      h(leads ? "strong" : "span", null, format(found[measure])),
      deviation !== null && h("span.hint", null, ` ± ${gap(deviation)}`),
    ];
  };
  return card(
    title,
    table(
      ["Method", ...descriptors.map((name) => `#${name}`)],
      methods.map((method) => [method, ...descriptors.map((descriptor) => cell(method, descriptor))]),
    ),
    hint(
      `${order} is better.`,
      results[0].splits.length > 1 && " ± is the standard deviation over the splits.",
    ),
  );
}

function testsCard(tests) {
  const line = (test) => {
    const { gap } = MEASURES[test.measure];
    return [
      `${nameOf(test.first)} − ${nameOf(test.second)}`,
      test.measure,
      [gap(test.difference), test.interval && h("small", null, range(test.interval, gap))],
      pValue(test.p_holm),
      test.better ? h("strong", null, nameOf(test[test.better])) : h("span.hint", null, "Could be chance"),
    ];
  };
  const used = [...new Set(tests.map(({ test }) => TESTS[test]))].join(" and ");
  return card(
    "Which differences are real?",
    table(
      ["Pair", "Measure", "#Difference", "#p", "Better"],
      tests.toSorted((a, b) => b.measure.localeCompare(a.measure) || a.p_holm - b.p_holm).map(line),
    ),
    hint(`By ${used}, with p corrected for the number of pairs. Accuracy differs in percentage points.`),
  );
}

export function comparisonResult({ result }) {
  const { images, groups, splits, costs, results, tests } = result;
  const scope = `${count(images, "image")} in ${count(groups, "group")}, over ${count(splits.length, "split")}`;
  return [
    h("p", null, `Tested on ${scope}${costs ? `, under the costs ${costs}` : ""}.`),
    notes("plain", result.notes),
    columns(measureCard(results, "cost"), measureCard(results, "accuracy")),
    tests.length > 0 && testsCard(tests),
  ];
}
