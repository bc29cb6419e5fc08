import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { address } from "../lib/navigation.js";
import { searchCurve } from "../parts/charts.js";
import { card, linkButton, nextStep, notes, notice, row } from "../parts/layout.js";
import { scoreFigures } from "../parts/scores.js";

export async function trainingResult({ result }) {
  const model = `${result.model}@${result.version}`;
  const { live, report } = await get(path`/models/${model}`);
  const standing = live
    ? "It is live."
    : "It is not live: predictions use another version until you choose this one.";
  return [
    notice("good", `${model} is trained. ${standing}`),
    report.held_out && scoreFigures(report.held_out),
    notes("plain", report.notes),
    row(
      nextStep(address("models", model), "Read the model"),
      linkButton(address("decide", null, { model }), "Decide on an image"),
    ),
    report.search?.best.length > 1 &&
      card("The search for weights", h("div.plot", null, searchCurve(report.search))),
  ];
}
