import { all, call, fileParts, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import { costsField, maskField, modelSelect, noModels } from "../parts/choosers.js";
import { field, numberInput } from "../parts/controls.js";
import { dropZone } from "../parts/drop-zone.js";
import { card, heading, more } from "../parts/layout.js";
import { recentJobs } from "./jobs.js";

const ZONE = {
  title: "Drop a large image",
  help: "It must have the same scale as the training images. The server keeps the map, with a small gray copy of it.",
  takes: "file",
};

export async function mapPage({ query, signal }) {
  const [models, stored] = await Promise.all([all("/models"), all("/cost-matrices")]);
  const title = heading("Map", "A slide or a scene is cut into tiles, and each tile gets a decision.");
  if (!models.length) return [title, noModels()];

  const [model, costs] = [
    modelSelect(models, query.model),
    costsField(stored, query.costs, "The model's own"),
  ];
  const [tile, stride, frame] = ["As in training", "One tile", "The only one"].map((placeholder) =>
    numberInput(null, { placeholder }),
  );
  const [status, mask] = [h("div"), maskField("before you drop the image")];
  async function receive(files) {
    const bar = h("progress", { "aria-label": "Upload" });
    fill(status, bar);
    const job = await call("POST", path`/models/${model.value}/map`, {
      body: fileParts(files, mask.chosen()),
      query: { costs: costs.control.value, tile: tile.value, stride: stride.value, frame: frame.value },
      onProgress: (sent) => (bar.value = sent),
    }).finally(() => bar.remove());
    if (!signal.aborted) go("jobs", job.id);
  }
  const tiles = h(
    "div.fields",
    null,
    field("Tile", tile, "Its side, in pixels."),
    field("Stride", stride, "Pixels from one tile to the next. Less than a tile makes them overlap."),
    field("Frame", frame, "For multi-frame files, from 0."),
  );
  const choices = h("div.fields.wide", null, field("Model", model), costs.element);
  return [
    title,
    card(null, choices, dropZone(ZONE, receive), status, more("Tiles", tiles), more("Mask", mask.element)),
    await recentJobs("map", "Earlier maps"),
  ];
}
