// The versions of a model: making one live, and scoring several on the same images.

import { all, call, path, post, put, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { address, go, redraw } from "../lib/navigation.js";
import { amount, moment, percent, range, reference, whole } from "../lib/words.js";
import { datasetSelect, splitChoices } from "./choosers.js";
import { action, checkbox, field, form, select, setChoices, tick } from "./controls.js";
import { badge, card, hint, link, row, table } from "./layout.js";

export const makeLive = (name, version, then = redraw) =>
  action(
    `Make version ${version} live`,
    () => put(path`/models/${name}/live`, { version }).then(then),
    `From now on, predictions from ${name} will use version ${version}.`,
  );

export const versionLink = (model) => [
  link(address("models", reference(model)), reference(model)),
  model.live && badge("good", "live"),
];

/** `actions(version)` fills a last column. */
export function versionTable(versions, actions) {
  const line = (model) => [
    versionLink(model),
    model.method,
    whole(model.images),
    model.cost === null ? "–" : [amount(model.cost), h("small", null, range(model.cost_interval))],
    model.accuracy === null ? "–" : percent(model.accuracy),
    moment(model.created_at),
    ...(actions ? [actions(model)] : []),
  ];
  const headings = ["Model", "Method", "#Images", "#Cost per image", "#Accuracy", "Trained"];
  return table(actions ? [...headings, "Actions"] : headings, versions.map(line));
}

function evaluationForm(model, datasets) {
  const newest = model.versions.toSorted((one, other) => other.version - one.version);
  const rival = model.live ? newest.find(({ live }) => !live) : newest.find(({ live }) => live);
  const boxes = [model, ...newest.filter(({ version }) => version !== model.version)].map((each) =>
    checkbox({ value: reference(each), checked: each === model || each === rival }),
  );
  const [dataset, split] = [datasetSelect(datasets, model.dataset), select([])];
  (dataset.onchange = () =>
    setChoices(split, splitChoices(datasets[dataset.selectedIndex], "All that they were not trained on")))();
  const [newGroups, copies] = [checkbox(), checkbox()];
  const evaluate = async () => {
    const models = boxes.filter(({ checked }) => checked).map(({ value }) => value);
    if (!models.length) throw new Error("Tick at least one version.");
    const images = { dataset: dataset.value, split: split.value || null };
    const overlap = { new_groups: newGroups.checked, infer_groups: !copies.checked };
    go("jobs", (await post("/evaluations", { models, ...images, ...overlap })).id);
  };
  return form(
    boxes.length > 1 ? "Compare versions" : "Score this version",
    evaluate,
    h("h3", null, "Score on the same unseen images"),
    hint(
      "Each version's own figure is under its own costs and images. This is the fair test, under one set of costs.",
    ),
    row(boxes.map((box) => tick(box, box.value))),
    h("div.fields.wide", null, field("Dataset", dataset), field("Images", split)),
    tick(newGroups, "These patients, slides or parts are new, whatever their names"),
    tick(copies, "Score near-copies of training images too"),
  );
}

export async function versionsCard(model) {
  const { name, versions, promotions } = model;
  const history = hint(
    `Version ${promotions[0].version} was made live by ${promotions[0].created_by} on ${moment(promotions[0].created_at)}.`,
  );
  if (!session.mayTrain()) return card("Versions", versionTable(versions), history);
  const datasets = await all("/datasets");
  const remove = (each) => call("DELETE", path`/models/${reference(each)}`).then(() => go("models", name));
  const actions = (each) =>
    !each.live &&
    row(
      makeLive(name, each.version),
      action("Delete", () => remove(each), `Delete ${reference(each)}?`),
    );
  return card(
    "Versions",
    versionTable(versions, versions.length > 1 && actions),
    history,
    datasets.length > 0 && evaluationForm(model, datasets),
  );
}
