import { all, call, costGrid, fileParts, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { address } from "../lib/navigation.js";
import { reference } from "../lib/words.js";
import { costsField, maskField, modelSelect, noModels } from "../parts/choosers.js";
import { field, latestOnly, numberInput } from "../parts/controls.js";
import { dropZone } from "../parts/drop-zone.js";
import { explanation } from "../parts/explanation.js";
import { card, heading, hint, link, notes, notice } from "../parts/layout.js";
import { filePicture } from "../parts/pictures.js";

const MOST_IMAGES = 50;
const TILES_ACROSS = 3;
const ZONE = {
  title: "Drop an image, or several",
  help: "Each gets one decision. It should be like the training images in size and scale.",
  takes: "files",
};

/** Its picture shows whether an image holds many tiles, for which one decision would mislead. */
function explainedImage(prediction, file, frame, model, grid, native) {
  const tile = model.usual_side;
  const picture = filePicture(file, frame, Math.min(Math.max(3 * TILES_ACROSS * tile, 512), 2048));
  const element = explanation(prediction, picture, grid, native);
  const warn = ({ target }) => {
    if (Math.min(target.naturalWidth, target.naturalHeight) < TILES_ACROSS * tile) return;
    const words = `This image is far larger than the training images (${tile} pixels a side), so one decision may mislead. `;
    element.prepend(
      notice(
        "warning",
        words,
        link(address("map", null, { model: reference(model) }), "Map its tiles instead"),
      ),
    );
  };
  picture.addEventListener("load", warn, true);
  return element;
}

const termsOf = ({ matrix, review, priors, min_recall }) =>
  JSON.stringify([matrix, review, priors, min_recall]);

async function explained(files, mask, model, costs, frame) {
  const [reply, details] = await Promise.all([
    call("POST", path`/models/${model}/predict`, { body: fileParts(files, mask), query: { costs, frame } }),
    get(path`/models/${model}`),
  ]);
  const grid = await costGrid(costs ? reply.costs : details.costs, details.classes);
  const native =
    details.method.decision === "native" &&
    (!costs || termsOf(grid) === termsOf(await costGrid(details.costs, details.classes)));
  return [
    notes("warning", reply.notes),
    reply.predictions.map((prediction, n) =>
      prediction.error
        ? notice("error", `${prediction.file}: ${prediction.error}`)
        : explainedImage(prediction, files[n].file, frame, details, grid, native),
    ),
    hint(
      "Decided by ",
      link(address("models", model), model),
      ` under the costs ${reply.costs ?? "that it was trained with"}. Request ${reply.request_id}.`,
    ),
  ];
}

export async function decidePage({ query }) {
  const [models, stored] = await Promise.all([all("/models"), all("/cost-matrices")]);
  const title = heading(
    "Decide",
    "The decision that is expected to cost least, and why. The server keeps no image.",
  );
  if (!models.length) return [title, noModels()];

  const [model, frame] = [
    modelSelect(models, query.model),
    numberInput(null, { placeholder: "The only one" }),
  ];
  const costs = costsField(stored, query.costs, "The model's own");
  const [results, fault, mask] = [h("div.sections"), h("div"), maskField("after you drop one image")];
  mask.control.disabled = true;
  let files = [];
  const ask = () => {
    // An answer for another image or model must not stay in view beside an error.
    fill(results);
    fill(fault, h("progress", { "aria-label": "Deciding" }));
    return explained(files, mask.chosen(), model.value, costs.control.value, frame.value);
  };
  const decide = latestOnly(fault, ask, (cards) => {
    fill(fault);
    fill(results, cards).scrollIntoView({ block: "nearest" });
  });
  const receive = (given) => {
    if (given.length > MOST_IMAGES)
      throw new Error(`This page takes ${MOST_IMAGES} images at a time. The API takes more.`);
    files = given;
    // The last image's mask would fit any other of its size.
    Object.assign(mask.control, { value: "", disabled: files.length > 1 });
    return decide();
  };
  const fields = [
    field("Model", model),
    costs.element,
    field("Frame", frame, "For multi-frame files, from 0."),
    mask.element,
  ];
  const choices = h("div.fields.wide", { onchange: () => files.length && decide() }, fields);
  return [title, card(null, choices, dropZone(ZONE, receive)), fault, results];
}
