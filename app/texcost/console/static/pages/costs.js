// Stored cost matrices, and the page that edits one.

import { all, call, costGrid, fileParts, get, path, put } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { freshName } from "../lib/names.js";
import { address, go } from "../lib/navigation.js";
import { moment, reference } from "../lib/words.js";
import { action, field, form, latestOnly, nameInput, select } from "../parts/controls.js";
import { costEditor } from "../parts/cost-editor.js";
import { dropZone } from "../parts/drop-zone.js";
import {
  card,
  columns,
  empty,
  heading,
  hint,
  link,
  nextStep,
  notes,
  notice,
  table,
} from "../parts/layout.js";

const LEAD = "Say how much worse one mistake is than another. Only the ratios matter, so any unit will do.";
const ZONE = {
  title: "Drop a CSV or JSON file",
  help: "Rows are true classes and columns are decisions.",
  takes: "file",
};

const classesOf = (dataset) => Object.keys(dataset.classes);
const trainable = async () => (await all("/datasets")).filter((dataset) => classesOf(dataset).length > 1);
const line = (costs) => [
  link(address("costs", costs.name), reference(costs)),
  costs.dearest_mistake,
  moment(costs.created_at),
];

export async function costListPage() {
  const [stored, datasets] = await Promise.all([all("/cost-matrices"), trainable()]);
  const dataset = select(datasets.map(({ name }) => name));
  const [name, fileName] = [
    nameInput(),
    nameInput(null, { required: false, placeholder: "The file's name" }),
  ];
  const open = () => go("costs", name.value, { dataset: dataset.value });
  const receive = async (files) => {
    const target =
      fileName.value ||
      freshName(
        files,
        stored.map((costs) => costs.name),
      );
    await call("PUT", path`/cost-matrices/${target}`, { body: fileParts(files) });
    go("costs", target);
  };
  return [
    heading("Costs", LEAD),
    stored.length > 0 && card("Stored costs", table(["Name", "In words", "Saved"], stored.map(line))),
    columns(
      card(
        "Fill in a grid",
        datasets.length
          ? form("Open the grid", open, field("Name", name), field("For the classes of", dataset))
          : empty("The grid lists a dataset's classes.", nextStep(address("datasets"), "Add images first")),
      ),
      card("Or read them from a file", field("Store as", fileName), dropZone(ZONE, receive)),
    ),
  ];
}

/** The dataset that these costs seem to be written for. */
function likelyDataset(datasets, name, { classes, class_costs = {}, mistakes = [] }) {
  const named = classes ?? [
    ...Object.keys(class_costs),
    ...mistakes.flatMap((each) => [each.true, each.predicted]),
  ];
  const fitting = datasets.filter(
    (dataset) =>
      named.every((label) => Object.hasOwn(dataset.classes, label)) &&
      (!classes || classes.length === classesOf(dataset).length),
  );
  return fitting.find((dataset) => dataset.name === name) ?? fitting[0];
}

function editor(name, grid, dataset) {
  const [reading, fault] = [h("div.stack"), h("div")];
  const read = ({ dearest_mistake, warnings }) =>
    fill(reading, notice("plain", dearest_mistake), notes("warning", warnings));
  const reread = async () => costGrid(fields.costs(), grid.classes);
  const fields = costEditor(grid, latestOnly(fault, reread, read));
  const save = async () => {
    const saved = await put(path`/cost-matrices/${name}`, fields.costs());
    if (dataset) go("train", null, { dataset: dataset.name, costs: reference(saved) });
    else go("costs");
  };
  read(grid);
  return form(dataset ? "Save and go on to training" : "Save", save, fields.element, fault, reading);
}

export async function costsPage({ name: asked, query }) {
  const name = asked.split("@")[0];
  const [stored, datasets] = await Promise.all([all("/cost-matrices"), trainable()]);
  const saved = stored.some((costs) => costs.name === name) && (await get(path`/cost-matrices/${asked}`));
  const costs = saved ? saved.costs : {};
  const dataset =
    datasets.find((each) => each.name === query.dataset) ?? likelyDataset(datasets, name, costs);
  const classes = dataset ? classesOf(dataset) : costs.classes;
  const choices = [!dataset && ["", "Choose a dataset"], ...datasets.map((each) => each.name)].filter(
    Boolean,
  );
  const source = select(choices, dataset?.name, {
    onchange: () => go("costs", asked, { dataset: source.value }),
  });
  const remove = () => call("DELETE", path`/cost-matrices/${name}`).then(() => go("costs"));
  const unfit = (reason) => [notice("warning", reason), notice("plain", saved.dearest_mistake)];
  const body = classes
    ? await costGrid(costs, classes).then(
        (grid) => editor(name, grid, dataset),
        (error) => (error.status === 422 ? unfit(error.message) : Promise.reject(error)),
      )
    : unfit("No dataset has the classes that these costs name. Add its images to see the whole grid.");
  const version = (number) => [" ", link(address("costs", `${name}@${number}`, query), String(number))];
  return [
    heading(`Costs: ${saved ? reference(saved) : name}`, LEAD),
    card(
      null,
      h("div.fields.wide", null, field("For the classes of", source)),
      hint("The quickest start: under “Any miss”, raise the cost of the class that you least want to miss."),
      body,
    ),
    saved &&
      hint(
        "Saving makes a new version, and leaves trained models as they are. Versions:",
        saved.versions.map(version),
      ),
    saved &&
      action("Delete these costs", remove, `Delete every version of ${name}? Models keep their own copy.`),
  ];
}
