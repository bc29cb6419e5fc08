import { all } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { address } from "../lib/navigation.js";
import { count, moment, whole } from "../lib/words.js";
import { badge, card, heading, hint, link, table } from "../parts/layout.js";
import { uploader } from "../parts/upload.js";

const STEPS = [
  ["Add images", "Drop a folder with one subfolder for each class."],
  ["Price the mistakes", "Say how much worse one mistake is than another."],
  ["Train", "The model is checked on images that it has not seen."],
  ["Decide", "Drop a new image, and see the least costly decision and why."],
];

const line = (dataset) => [
  [
    link(address("datasets", dataset.name), dataset.name),
    dataset.conflicts > 0 && badge("warning", count(dataset.conflicts, "conflict")),
  ],
  whole(dataset.images),
  whole(Object.keys(dataset.classes).length),
  moment(dataset.created_at),
];

export async function datasetListPage() {
  const datasets = await all("/datasets");
  const steps = STEPS.map(([title, text]) => h("li", null, h("strong", null, title), hint(text)));
  return [
    heading("Datasets", "Labelled images for a model to learn from."),
    h("ol.steps", null, steps),
    card("New dataset", uploader({ taken: datasets.map(({ name }) => name) })),
    datasets.length > 0 &&
      card("Stored datasets", table(["Name", "#Images", "#Classes", "Created"], datasets.map(line))),
  ];
}
