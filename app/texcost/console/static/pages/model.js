// One version of a model, and how far it can be trusted.

import { call, get, path, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { address, go } from "../lib/navigation.js";
import { amount, count, exact, moment, percent, probability, reference, sum } from "../lib/words.js";
import { bars, calibrationPlot } from "../parts/charts.js";
import { action, download } from "../parts/controls.js";
import {
  badge,
  card,
  columns,
  facts,
  heading,
  hint,
  linkButton,
  more,
  nextStep,
  row,
  scroller,
} from "../parts/layout.js";
import { storedPicture } from "../parts/pictures.js";
import { caveats, searchCard } from "../parts/report.js";
import { versionsCard } from "../parts/versions.js";
import { whatIf } from "../parts/what-if.js";

function mistakesCard({ dataset, report }) {
  const mistake = (each) =>
    h(
      "figure",
      null,
      dataset && storedPicture(dataset, each.image, each.file),
      h(
        "figcaption",
        { title: each.file },
        h("strong", null, each.true),
        h("span", null, "taken for ", h("strong", null, each.decided)),
        h("span.hint", null, `Cost ${exact(each.cost)}`),
        each.probability !== null && h("span.hint", null, `${probability(each.probability)} for the truth`),
      ),
    );
  return (
    report.costliest_mistakes.length > 0 &&
    card(
      "Costliest mistakes",
      hint("Under the model's own costs. Some may be wrong labels in the dataset, not faults of the model."),
      h("div.gallery.captioned", null, report.costliest_mistakes.map(mistake)),
    )
  );
}

function calibrationCard(scores) {
  if (!scores?.calibration.length) return null;
  return card(
    "Can the probabilities be trusted?",
    calibrationPlot(scores.calibration),
    hint(
      "On the dashed line, the model is right as often as it says. Below it, it is too sure. Larger dots hold more ",
      `images. The mean gap is ${amount(100 * scores.calibration_error)} percentage points.`,
    ),
  );
}

function weightCards(members) {
  if (members.length < 2) return null;
  const total = sum(members.map(({ weight }) => Math.abs(weight))) || 1;
  const shares = (groups) =>
    scroller(
      bars(
        [...groups]
          .map(([name, own]) => ({ name, value: sum(own.map(({ weight }) => Math.abs(weight))) / total }))
          .map((each) => ({ ...each, text: percent(each.value) }))
          .sort((one, other) => other.value - one.value),
      ),
    );
  const families = Map.groupBy(members, ({ family }) => family);
  return [
    families.size > 1 &&
      families.size < members.length &&
      card(
        "What each descriptor family contributes",
        hint("Its members' share of the weight."),
        shares(families),
      ),
    card(
      "What each member contributes",
      hint("The model is a weighted vote of these classifiers."),
      shares(Map.groupBy(members, ({ name }) => name)),
    ),
  ];
}

function recordCard(model) {
  const name = reference(model);
  const options = JSON.stringify(
    { method: model.method, descriptors: model.descriptors, intake: model.intake },
    null,
    2,
  );
  const remove = () => call("DELETE", path`/models/${model.name}`).then(() => go("models"));
  return card(
    "Record",
    facts([
      ["Trained", `${moment(model.created_at)} by ${model.created_by}, with seed ${model.seed}`],
      ["Method", model.method.name],
      ["Descriptors", [...new Set(model.descriptors.map((each) => each.name))].join(", ")],
      ["Costs", model.costs_name ?? "Not stored under a name"],
      ["SHA-256", h("code", null, model.sha256)],
    ]),
    more("Every option", scroller(h("pre", null, options))),
    session.mayTrain() &&
      row(
        download(
          "Download the model file",
          path`/models/${name}/file`,
          `${model.name}-${model.version}.texcost`,
        ),
        action(
          "Delete the model",
          remove,
          `Delete every version of ${model.name}? Its trainings and maps go too, and its callers will get errors.`,
        ),
      ),
  );
}

export async function modelPage({ name }) {
  const model = await get(path`/models/${name}`);
  const { report } = model;
  const [scores, versions] = await Promise.all([report.held_out && whatIf(model), versionsCard(model)]);
  const again = address("train", null, { name: model.name, dataset: model.dataset, costs: model.costs_name });
  return [
    heading(
      [reference(model), model.live ? badge("good", "live") : badge("plain", "not live")],
      `Trained on ${count(report.images, "image")} of ${count(model.classes.length, "class", "classes")}. ` +
        "Every figure comes from images that were held out of training.",
      session.mayTrain() && linkButton(again, "Train again"),
      nextStep(address("decide", null, { model: reference(model) }), "Decide on an image"),
    ),
    scores ?? caveats(report),
    mistakesCard(model),
    columns(calibrationCard(report.held_out), searchCard(report.search), weightCards(report.members)),
    versions,
    recordCard(model),
  ];
}
