import { path, send } from "../lib/api.js";
import { ARROWS, fill, h } from "../lib/dom.js";
import { address } from "../lib/navigation.js";
import { amount, count, percent, probability, quoted, whole } from "../lib/words.js";
import { bars } from "../parts/charts.js";
import { card, figure, figures, hint, link, notice, scroller } from "../parts/layout.js";
import { imageOf } from "../parts/pictures.js";

function tileWords(tile) {
  const place = `The tile at x ${whole(tile.x)}, y ${whole(tile.y)}`;
  if (tile.error) return `${place} has no decision. ${tile.error}`;
  return [
    `${place} is decided as ${quoted(tile.label)} (${probability(tile.probabilities[tile.label])}), `,
    `at an expected cost of ${amount(tile.expected_cost)}.`,
    tile.likeliest !== tile.label && ` ${quoted(tile.likeliest)} is likelier, but dearer to decide.`,
    tile.review && " A review is cheaper.",
    tile.unfamiliar && " It is unlike the training images.",
  ];
}

/** Says in words the tile that the pointer is on, or that the arrow keys have reached. */
function reader(overlay, { summary, tiles }) {
  const words = h("p.sentence", { role: "status" }, "Point at a tile, or use the arrow keys, to read it.");
  const marker = h("span.marker", { hidden: true });
  const zoom = summary.overlay_width / summary.width;
  let current = tiles[0];

  function show(x, y) {
    const distance = (tile) => Math.hypot(tile.x - x, tile.y - y);
    current = tiles.reduce((nearest, tile) => (distance(tile) < distance(nearest) ? tile : nearest));
    const { naturalWidth: width, naturalHeight: height } = overlay;
    const box = {
      left: current.x / width,
      top: current.y / height,
      width: current.width / width,
      height: current.height / height,
    };
    for (const [side, share] of Object.entries(box)) marker.style[side] = `${100 * zoom * share}%`;
    marker.hidden = false;
    fill(words, tileWords(current));
  }

  function onpointermove({ offsetX, offsetY }) {
    const [x, y] = [offsetX, offsetY].map((place) => (place * overlay.naturalWidth) / overlay.width / zoom);
    if (x < summary.width && y < summary.height) show(x - summary.tile / 2, y - summary.tile / 2);
  }

  function onkeydown(event) {
    if (!ARROWS.has(event.key)) return;
    event.preventDefault();
    const [down, across] = ARROWS.get(event.key);
    show(current.x + across * summary.stride, current.y + down * summary.stride);
  }

  const attributes = { tabindex: 0, role: "application", "aria-label": "Map", onpointermove, onkeydown };
  return [words, h("div.map", attributes, overlay, marker)];
}

export async function mapResult({ id, result }) {
  const { counts, classes, width, height, tile, expected_cost } = result.summary;
  const model = `${result.model}@${result.version}`;
  const png = await send("GET", path`/jobs/${id}/files/overlay.png`);
  const overlay = imageOf(png, "The image, with each tile tinted by its decision");
  const shares = Object.entries(classes)
    .filter(([, tiles]) => tiles)
    .sort((one, other) => other[1] - one[1])
    .map(([name, value]) => ({ name, value, text: `${whole(value)} · ${percent(value / counts.decided)}` }));
  return [
    counts.failed > 0 &&
      notice("warning", `${count(counts.failed, "tile")} got no decision. map.json says why.`),
    figures(
      figure("Tiles", whole(counts.decided), `Of ${tile} px, in ${whole(width)} × ${whole(height)}`),
      figure("Expected cost", amount(expected_cost), "Per tile"),
      counts.review > 0 && figure("For review", whole(counts.review), "Where a person is cheaper"),
      figure(
        "Unfamiliar",
        percent(counts.unfamiliar / counts.decided),
        "About 1% is usual. With many more, do not rely on the map",
      ),
    ),
    card(
      result.file,
      result.tiles ? reader(overlay, result) : h("div.map", null, overlay),
      hint(
        "By ",
        link(address("models", model), model),
        ` under the costs ${result.costs ?? "that it was trained with"}. QuPath opens map.geojson.`,
      ),
    ),
    card("Tiles by decision", scroller(bars(shares))),
  ];
}
