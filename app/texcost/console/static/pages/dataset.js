// One dataset: its images by class, and the conflicts to settle.

import { call, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { address, go, redraw } from "../lib/navigation.js";
import { count, quoted, whole } from "../lib/words.js";
import { action, attempt, field, form, textInput } from "../parts/controls.js";
import {
  badge,
  card,
  facts,
  figure,
  figures,
  heading,
  hint,
  link,
  linkButton,
  nextStep,
  notice,
  row,
} from "../parts/layout.js";
import { storedPicture } from "../parts/pictures.js";
import { uploader, uploadReport } from "../parts/upload.js";

const [SAMPLES, PAGE, CONFLICTS] = [8, 96, 10];

const GROUPS_ADVICE = "If images share a patient or slide, add them again below with a group pattern";

const imagesOf = (dataset, query) => get(path`/datasets/${dataset}/images`, query);
const change = (method, dataset, image, json) =>
  call(method, path`/datasets/${dataset}/images/${image.id}`, { json }).then(redraw);

function inspect(dataset, image) {
  const [label, group] = [textInput({ value: image.label }), textInput({ value: image.group })];
  const save = () =>
    change("PATCH", dataset, image, { label: label.value || null, group: group.value || null });
  const dialog = h(
    "dialog",
    { onclose: () => dialog.remove(), "aria-label": image.file },
    storedPicture(dataset, image.id, image.file, 768),
    h(
      "div.stack",
      null,
      facts([
        ["File", image.file],
        ["Size", `${image.columns} × ${image.rows} pixels, ${count(image.bands, "band")}, ${image.depth}`],
      ]),
      form("Save", save, field("Label", label), field("Group", group, "The patient, slide or part.")),
      row(
        h("button", { onclick: () => dialog.close() }, "Close"),
        action("Delete image", () => change("DELETE", dataset, image), `Delete ${image.file}?`),
      ),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

const thumbnail = (dataset, image) =>
  h(
    "button.thumbnail",
    { onclick: () => inspect(dataset, image), "aria-label": `${image.file}, ${image.label ?? "no label"}` },
    storedPicture(dataset, image.id, image.file),
    image.label === null && badge("warning", "no label"),
  );

function classRow(dataset, label, images) {
  const strip = h("div.strip");
  // With hundreds of classes, only those that are scrolled to are asked for.
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    watcher.disconnect();
    attempt(strip, async () => {
      const { items } = await imagesOf(dataset, { label, conflicted: false, limit: SAMPLES });
      fill(
        strip,
        items.map((image) => thumbnail(dataset, image)),
      );
    });
  });
  watcher.observe(strip);
  const title = h(
    "div",
    null,
    link(address("datasets", dataset, { label }), label),
    hint(count(images, "image")),
  );
  return h("div.class-row", null, title, strip);
}

async function conflictsCard(dataset) {
  const { items, total } = await imagesOf(dataset, { conflicted: true, limit: CONFLICTS });
  const choice = (image, label) =>
    action(`It is ${quoted(label)}`, () => change("PATCH", dataset, image, { label }));
  const conflict = (image) =>
    h(
      "div.conflict",
      null,
      storedPicture(dataset, image.id, image.file),
      h(
        "div.stack",
        null,
        hint(image.file),
        row(
          [image.label, ...image.conflicting_labels].map((label) => choice(image, label)),
          action("Delete image", () => change("DELETE", dataset, image), `Delete ${image.file}?`),
        ),
      ),
    );
  return card(
    `${count(total, "conflict")} to settle`,
    hint("The same picture came under more than one label. It stays out of training until you choose."),
    items.map(conflict),
    total > items.length && hint("More appear as you settle these."),
  );
}

async function galleryPage(name, { label, offset = 0 }) {
  const start = Number(offset);
  const { items, total } = await imagesOf(name, { label, conflicted: false, limit: PAGE, offset });
  const turn = (to, text) => linkButton(address("datasets", name, { label, offset: to }), text);
  const lead = `${count(total, "image")} in ${name}. Open one to relabel or delete it.`;
  return [
    heading(label ?? "All images", lead, linkButton(address("datasets", name), "All classes")),
    card(
      null,
      h(
        "div.gallery",
        null,
        items.map((image) => thumbnail(name, image)),
      ),
      row(
        start > 0 && turn(Math.max(start - PAGE, 0), "Previous"),
        start + PAGE < total && turn(start + PAGE, "Next"),
      ),
    ),
  ];
}

export async function datasetPage({ name, query }) {
  if (query.label || query.offset) return galleryPage(name, query);
  const dataset = await get(path`/datasets/${name}`);
  const [classes, splits] = [Object.entries(dataset.classes), Object.keys(dataset.splits)];
  const trainable = classes.length > 1;
  const remove = () => call("DELETE", path`/datasets/${name}`).then(() => go("datasets"));
  return [
    heading(
      name,
      "Check that each class shows what its name says.",
      trainable && linkButton(address("train", null, { dataset: name }), "Train"),
      trainable && nextStep(address("costs", name, { dataset: name }), "Next: price the mistakes"),
    ),
    uploadReport(name),
    !trainable && notice("warning", "A model needs at least two classes. Add a folder for each class below."),
    dataset.unlabelled > 0 &&
      notice(
        "warning",
        `${count(dataset.unlabelled, "image has", "images have")} no label, and will be left out of training. `,
        "Add a labels.csv below, or ",
        link(address("datasets", name, { offset: 0 }), "look through all images"),
        ".",
      ),
    figures(
      figure("Images", whole(dataset.images)),
      figure("Classes", whole(classes.length)),
      figure(
        "Groups",
        dataset.groups ? whole(dataset.groups) : "None given",
        dataset.groups ? "Patients, slides or parts" : GROUPS_ADVICE,
      ),
      figure("Test splits", splits.length ? whole(splits.length) : "None", splits.slice(0, 5).join(", ")),
    ),
    dataset.conflicts > 0 && (await conflictsCard(name)),
    classes.length > 0 &&
      card(
        "Classes",
        classes.map(([label, images]) => classRow(name, label, images)),
      ),
    card("Add images", uploader({ dataset: name })),
    action(
      "Delete dataset",
      remove,
      `Delete ${name} and its ${count(dataset.images, "image")}? Its jobs go too, and its models stay.`,
    ),
  ];
}
