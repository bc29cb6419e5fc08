import { all, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import { reference } from "../lib/words.js";
import { costsField, datasetSelect, noDatasets, splitChoices } from "../parts/choosers.js";
import {
  checkbox,
  field,
  form,
  nameInput,
  numberIn,
  numberInput,
  select,
  setChoices,
  tick,
} from "../parts/controls.js";
import { card, heading, hint, more } from "../parts/layout.js";
import { checklist, optionFields, summaryOf } from "../parts/options.js";

function methodChooser(methods) {
  const list = select(methods.map(({ name }) => name));
  const [about, shown] = [h("span"), h("div")];
  let options;
  (list.onchange = () => {
    const entry = methods[list.selectedIndex];
    options = optionFields(entry);
    fill(about, entry.unavailable ?? summaryOf(entry));
    fill(shown, options.element);
  })();
  return { element: [field("Method", list, about), shown], choice: () => options.choice() };
}

export async function trainPage({ query }) {
  const lists = ["/datasets", "/cost-matrices", "/methods", "/descriptors"];
  const [datasets, stored, methods, descriptors] = await Promise.all(lists.map(all));
  const title = heading(
    "Train",
    "The defaults suit most images. Each training makes a new version of the model.",
  );
  if (!datasets.length) return [title, noDatasets()];

  const [dataset, name, split] = [datasetSelect(datasets, query.dataset), nameInput(query.name), select([])];
  const namesake = () => stored.filter((costs) => costs.name === dataset.value).map(reference)[0];
  const costs = costsField(stored, query.costs ?? namesake(), "The live version's, the split's, or 1 for each mistake");
  const [method, features] = [methodChooser(methods), checklist("Descriptors", descriptors)];
  const [seed, colour, promote] = [
    numberInput(0, { required: true }),
    select(["auto", "gray", "colour"]),
    checkbox(),
  ];
  const crop = numberInput(null, { placeholder: "The whole image" });
  const shortcuts = ["size", "mask", "encoding"].map((kind) => [kind, checkbox()]);
  let suggested = "";
  (dataset.onchange = () => {
    if (name.value === suggested) name.value = suggested = dataset.value;
    const chosen = datasets[dataset.selectedIndex];
    const names = Object.keys(chosen.splits);
    const hasOwn = names.length === 1 || names.includes("default");
    const choices = splitChoices(chosen, hasOwn ? "All but the test images" : "All images");
    // Test images that the user set aside stay out of training unless they ask otherwise.
    const usable = hasOwn ? "" : names.find((key) => chosen.splits[key].train);
    setChoices(split, hasOwn ? [...choices, ["all", "All images"]] : choices, usable);
  })();

  dataset.addEventListener("change", () => costs.choose(namesake() ?? costs.control.value));

  const train = async () => {
    const job = await post(path`/models/${name.value}/train`, {
      dataset: dataset.value,
      costs: costs.control.value || null,
      split: split.value || null,
      method: method.choice(),
      descriptors: features.chosen(),
      colour: colour.value,
      crop: numberIn(crop),
      allow_shortcuts: shortcuts.filter(([, box]) => box.checked).map(([kind]) => kind),
      seed: numberIn(seed),
      promote: promote.checked,
    });
    go("jobs", job.id);
  };
  const basics = h(
    "div.fields.pairs",
    null,
    field("Dataset", dataset),
    costs.element,
    field("Model name", name),
    field(
      "Train on",
      split,
      "A split's test images stay out of training, and the model is scored on them.",
    ),
  );
  const advanced = more(
    "Method and descriptors",
    method.element,
    features.element,
    hint("With no descriptor ticked, the method chooses its own."),
    h(
      "div.fields",
      null,
      field("Colour", colour, "With auto, a few gray images are left out, and more make the model gray."),
      field("Crop", crop, "Read only a central square of this many pixels."),
      field("Seed", seed),
    ),
    shortcuts.map(([kind, box]) => tick(box, `Train even if ${kind} alone gives the class away`)),
  );
  const live = tick(promote, "Make it live at once. A model's first version always is.");
  return [title, card(null, form("Train", train, basics, live, advanced))];
}
