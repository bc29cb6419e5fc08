import { get, path } from "../lib/api.js";

import { address } from "../lib/navigation.js";
import { linkButton, nextStep, notice, row } from "../parts/layout.js";
import { caveats, searchCard } from "../parts/report.js";
import { scoreFigures } from "../parts/scores.js";

export async function trainingResult({ result }) {
  const model = `${result.model}@${result.version}`;
  const { live, report } = await get(path`/models/${model}`);
  const standing = live
    ? "It is live, so predictions use it."
    : "It is not live: predictions use another version until you choose this one.";
  return [
    notice("good", `${model} is trained. ${standing}`),
    report.held_out && scoreFigures(report.held_out),
    caveats(report),
    row(
      nextStep(address("models", model), "Read the model"),
      linkButton(address("decide", null, { model }), "Decide on an image"),
    ),
    searchCard(report.search),
  ];
}
