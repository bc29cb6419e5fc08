// Pictures from the API. They are fetched by script, as an <img> cannot send the key.

import { path, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";

const waiting = new WeakMap();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
      watcher.unobserve(target);
      waiting.get(target)();
    }
  },
  { rootMargin: "300px" },
);

export function imageOf(blob, alt) {
  const src = URL.createObjectURL(blob);
  return h("img", { src, alt, onload: () => URL.revokeObjectURL(src) });
}

/** A square that fetches its picture once it is nearly in view. */
function picture(alt, load) {
  const frame = h("span.picture", { title: alt });
  waiting.set(frame, () =>
    load().then(
      (blob) => fill(frame, imageOf(blob, alt)),
      (error) => fill(frame, h("span.hint", { title: error.message }, "No picture")),
    ),
  );
  watcher.observe(frame);
  return frame;
}

export const storedPicture = (dataset, id, alt, size = 192) =>
  picture(alt, () => send("GET", path`/datasets/${dataset}/images/${id}/preview`, { query: { size } }));

/** The server draws it, so TIFF and DICOM show too, and the user sees what the model was given. */
export const filePicture = (file, frame, size) =>
  picture(file.name, () => send("POST", "/previews", { body: file, query: { size, frame } }));
