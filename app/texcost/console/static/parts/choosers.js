// Lists from which forms choose stored things.

import { session } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { address } from "../lib/navigation.js";
import { count, reference } from "../lib/words.js";

import { field, select } from "./controls.js";
import { empty, nextStep } from "./layout.js";

export const noDatasets = () =>
  empty("There are no images to learn from yet.", nextStep(address("datasets"), "Add images"));

export const noModels = () =>
  empty("No model has been trained yet.", session.mayTrain() && nextStep(address("train"), "Train a model"));

export const datasetSelect = (datasets, chosen) =>
  select(
    datasets.map(({ name, images }) => [name, `${name} (${count(images, "image")})`]),
    chosen,
  );

/** `none` stands for training on, or scoring, the whole dataset. */
export const splitChoices = (dataset, none) => [
  ["", none],
  ...Object.entries(dataset.splits).map(([name, { train, test }]) => [
    name,
    `${name} (${train} train, ${test} test)`,
  ]),
];

/** The value names one version, so that a result can be explained by the very model that gave it. */
export function modelSelect(models, chosen) {
  const choices = models.map((model) => [
    reference(model),
    `${reference(model)}${model.live ? " (live)" : ""}`,
  ]);
  return select(choices, chosen ?? reference(models.find(({ live }) => live)));
}

export function maskField(when) {
  const control = h("input", { type: "file" });
  const help = `White where pixels count. Choose it ${when}. A model that was trained on masks needs it.`;
  return { control, chosen: () => control.files[0], element: field("Mask", control, help) };
}

/** A field for stored costs that says the chosen ones in words. `none` names the empty choice. */
export function costsField(stored, chosen, none) {
  const known = new Map(stored.map((costs) => [reference(costs), costs.dearest_mistake]));
  const older = chosen && !known.has(chosen) ? [chosen] : [];
  const [control, words] = [select([["", none], ...known.keys(), ...older], chosen), h("span")];
  const say = () => fill(words, known.get(control.value));
  control.addEventListener("change", say);
  say();
  const choose = (value) => {
    control.value = value;
    say();
  };
  return { control, choose, element: field("Costs", control, words) };
}
