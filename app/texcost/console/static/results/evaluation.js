import { all } from "../lib/api.js";
import { address, go } from "../lib/navigation.js";
import { amount, count, largest, percent, pValue, range, reference } from "../lib/words.js";
import { whisker } from "../parts/charts.js";
import { badge, card, hint, link, notes, notice, table } from "../parts/layout.js";
import { makeLive } from "../parts/versions.js";

function verdict({ first, second, cheaper, difference, interval, p_holm }) {
  const words = cheaper
    ? `${cheaper} is cheaper than ${cheaper === first ? second : first}, by ${amount(Math.abs(difference))} per image.`
    : `Chance could explain the difference between ${first} and ${second}.`;
  const bounds = interval ? `95% interval ${range(interval)}, ` : "";
  const detail = `${first} minus ${second}: ${amount(difference)} (${bounds}p ${pValue(p_holm)}).`;
  return notice(cheaper ? "good" : "plain", words, hint(detail));
}

export async function evaluationResult({ result }) {
  const live = (await all("/models")).filter((each) => each.live).map(reference);
  const most = largest(result.models.map(({ cost_interval }) => cost_interval[1])) || 1;
  const line = ({ model, cost, cost_interval, accuracy }) => {
    const [name, version] = model.split("@");
    return [
      link(address("models", model), model),
      amount(cost),
      [whisker(cost, cost_interval, most), hint(range(cost_interval))],
      percent(accuracy),
      live.includes(model)
        ? badge("good", "live")
        : makeLive(name, Number(version), () => go("models", model)),
    ];
  };
  const { trained_on, same_group, near_copies = 0 } = result.left_out;
  return [
    result.differences.map(verdict),
    card(
      `On the same ${count(result.images, "unseen image")}`,
      table(["Model", "#Cost per image", "95% interval", "#Accuracy", "Actions"], result.models.map(line)),
      hint(
        `Under the costs ${result.costs ?? "of the split or the first model"}. Left out: `,
        `${count(trained_on, "training image")}, ${count(same_group, "other")} from the same groups, `,
        `and ${count(near_copies, "near-duplicate")}.`,
      ),
    ),
    notes("plain", result.notes),
  ];
}
