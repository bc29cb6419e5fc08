// The parts of a report that are shown both when training ends and on the model's page.

import { amount, count, percent, quoted } from "../lib/words.js";
import { searchCurve } from "./charts.js";
import { card, hint, notes, notice } from "./layout.js";

const GROUPING = {
  given: "Images of one patient, slide or part were held out together.",
  partial: "Only some images have a group. Of the others, only near-duplicates were held out together.",
  inferred: "No groups were given, so only near-duplicates were held out together.",
  none: "No groups were given, so each image was held out by itself.",
};
const UNGROUPED = " If several images come from one patient, slide or part, the true cost may be higher.";

function recallWords({ factors, price }) {
  const raised = Object.entries(factors).map(([label, factor]) => `${quoted(label)} × ${amount(factor)}`);
  return `To reach the least recall, costs were raised: ${raised.join(", ")}. That adds ${amount(price)} per image.`;
}

/** What a reader must know before trusting the figures. */
export const caveats = ({ held_out, test, grouping, min_recall, notes: remarks }) => [
  held_out
    ? notice("plain", GROUPING[grouping], grouping !== "given" && UNGROUPED)
    : notice("warning", "No image could be held out, so nothing is known about how well this model decides."),
  test &&
    notice(
      "plain",
      `On the split's ${count(test.images, "test image")}, the cost was ${amount(test.cost)} per image `,
      `and the accuracy ${percent(test.accuracy)}.`,
    ),
  min_recall && notice("plain", recallWords(min_recall)),
  notes("plain", remarks),
];

export const searchCard = (search) =>
  search?.best.length > 1 &&
  card(
    "The search for weights",
    searchCurve(search),
    hint(
      `The solid line is each generation's best, and the dashed one its mean. Why it ended: ${search.stopped}.`,
    ),
  );
