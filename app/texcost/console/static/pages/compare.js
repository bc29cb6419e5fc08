import { all, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import { costsField, datasetSelect, noDatasets } from "../parts/choosers.js";
import { field, form, select } from "../parts/controls.js";
import { card, columns, heading, hint } from "../parts/layout.js";
import { checklist } from "../parts/options.js";
import { recentJobs } from "./jobs.js";

const PROTOCOLS = [
  ["folds", "Five folds"],
  ["5x2", "Five halvings (5x2), for claims about the methods"],
  ["test_fraction", "One random split, 30% for testing"],
  ["splits", "The dataset's own splits"],
];

export async function comparePage({ query }) {
  const lists = ["/datasets", "/cost-matrices", "/methods", "/descriptors"];
  const [datasets, stored, methodList, descriptorList] = await Promise.all(lists.map(all));
  const title = heading(
    "Compare methods",
    "Each method is trained on each descriptor, and tested on the same images.",
  );
  if (!datasets.length) return [title, noDatasets()];

  const [dataset, protocol] = [datasetSelect(datasets, query.dataset), select(PROTOCOLS)];
  const costs = costsField(stored, query.costs, "The splits' own, or 1 for each mistake");
  const methods = checklist("Methods", methodList, [methodList[0].name]);
  const descriptors = checklist("Descriptors", descriptorList);
  const compare = async () => {
    if (!methods.chosen().length) throw new Error("Tick at least one method.");
    const job = await post("/comparisons", {
      dataset: dataset.value,
      costs: costs.control.value || null,
      methods: methods.chosen(),
      descriptors: descriptors.chosen().length ? descriptors.chosen() : [[]],
      protocol: protocol.value,
    });
    go("jobs", job.id);
  };
  const fields = [
    h("div.fields.wide", null, field("Dataset", dataset), costs.element, field("Protocol", protocol)),
    columns(methods.element, descriptors.element),
    hint("With no descriptor ticked, each method uses its own."),
  ];
  return [
    title,
    await recentJobs("comparison", "Earlier comparisons"),
    card(null, form("Compare", compare, fields)),
  ];
}
