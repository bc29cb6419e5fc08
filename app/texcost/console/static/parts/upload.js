// Sending images to a dataset, and saying what became of them.

import { call, fileParts, path } from "../lib/api.js";
import { inBatches } from "../lib/batches.js";
import { fill, h } from "../lib/dom.js";
import { freshName } from "../lib/names.js";
import { go } from "../lib/navigation.js";
import { count, sum, whole } from "../lib/words.js";
import { action, field, nameInput, numberInput, textInput } from "./controls.js";
import { dropZone } from "./drop-zone.js";
import { hint, more, notes, notice, table } from "./layout.js";

const MOST_LISTED = 500;
const ZONE = {
  title: "Drop a folder or an archive of images",
  help: "One subfolder for each class, or a labels.csv beside the images. PNG, JPEG, TIFF, DICOM and more.",
  takes: "folders",
};

const unread = new Map();
const holdPage = (event) => event.preventDefault();

async function upload(dataset, files, query, onProgress) {
  const [batches, replies] = [inBatches(files), []];
  for (const batch of batches) {
    const options = {
      query,
      body: fileParts(batch),
      onProgress: (sent) => onProgress((replies.length + sent) / batches.length),
    };
    replies.push(await call("POST", path`/datasets/${dataset}/images`, options));
  }
  if (batches.length === 1) return replies[0];
  const once = (list) => [
    ...new Map(replies.flatMap((reply) => reply[list]).map((each) => [each.file, each])).values(),
  ];
  const [skipped, conflicts] = [once("skipped"), once("conflicting").length];
  const [added, updated] = ["added", "updated"].map((key) => sum(replies.map((reply) => reply[key])));
  const duplicates = files.length - added - skipped.length - conflicts;
  return { ...replies[0], added, updated, skipped, conflicts, duplicates };
}

/** Adds to `dataset`, or else makes a new one whose name is not among `taken`. */
export function uploader({ dataset, taken }) {
  const name = nameInput(dataset, { required: false, placeholder: "The folder's name" });
  const options = {
    label: textInput(),
    label_level: textInput({ pattern: "-?\\d+", title: "A whole number" }),
    group_pattern: textInput(),
    frame: numberInput(),
  };
  const status = h("div.stack", { role: "status" });
  let busy = false;

  async function receive(files) {
    if (busy) throw new Error("Wait for the upload that is under way.");
    const target = (name.value ||= freshName(files, taken));
    const query = Object.fromEntries(Object.entries(options).map(([key, input]) => [key, input.value]));
    const [bar, words] = [
      h("progress", { "aria-label": "Upload" }),
      hint(`Sending ${count(files.length, "file")}…`),
    ];
    const onProgress = (sent) => {
      if (sent < 1) return (bar.value = sent);
      bar.removeAttribute("value");
      fill(words, "Reading the images…");
    };
    fill(status, bar, words);
    busy = true;
    addEventListener("beforeunload", holdPage);
    try {
      unread.set(target, await upload(target, files, query, onProgress));
      if (status.isConnected) go("datasets", target);
    } catch (error) {
      const again = action("Send the same files again", () => receive(files));
      fill(
        status,
        notice("error", error.message),
        again,
        hint("Images that have arrived are not stored twice."),
      );
      settings.open ||= error.status === 422;
    } finally {
      busy = false;
      removeEventListener("beforeunload", holdPage);
    }
  }

  const settings = more(
    "Labels and groups",
    h(
      "div.fields",
      null,
      field("Label", options.label, "One class for every image sent, in place of its folder."),
      field(
        "Label level",
        options.label_level,
        "Which folder is the class: 1 is the top one, -1 the image's own.",
      ),
      field(
        "Group pattern",
        options.group_pattern,
        "Finds the patient or slide in each path, as in slide-(\\d+).",
      ),
      field("Frame", options.frame, "Which page or frame of multi-frame files, from 0."),
    ),
  );
  const naming = !dataset && h("div.fields", null, field("Dataset name", name));
  return h("div.stack", null, naming, dropZone(ZONE, receive), status, settings);
}

/** What the last upload to `dataset` did. It is shown once. */
export function uploadReport(dataset) {
  const report = unread.get(dataset);
  if (!unread.delete(dataset)) return null;
  const { added, duplicates, updated, skipped } = report;
  const rows = skipped.slice(0, MOST_LISTED).map(({ file, reason }) => [file, reason]);
  const list = more(
    `${count(skipped.length, "file was", "files were")} skipped`,
    table(["File", "Why"], rows),
    rows.length < skipped.length && hint(`These are the first ${whole(rows.length)}.`),
  );
  list.open = skipped.length <= 5;
  return [
    notice(
      "good",
      added ? `Added ${count(added, "image")}.` : "No image was new.",
      duplicates > 0 && ` ${count(duplicates, "file")} repeated an image that was already here.`,
      updated > 0 && ` ${count(updated, "stored image")} got a new label, group or split.`,
    ),
    notes("plain", report.notes),
    skipped.length > 0 && notice("warning", list),
  ];
}
