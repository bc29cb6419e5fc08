// Sending images to a dataset, and saying what became of them.

import { call, fileParts, path } from "../lib/api.js";
import { inBatches } from "../lib/batches.js";
import { fill, h } from "../lib/dom.js";
import { freshName } from "../lib/names.js";
import { go } from "../lib/navigation.js";
import { count, sum, whole } from "../lib/words.js";
import { action, checkbox, field, nameInput, numberInput, textInput, tick } from "./controls.js";
import { dropZone } from "./drop-zone.js";
import { hint, more, notes, notice, table } from "./layout.js";

const MOST_LISTED = 500;
const ZONE = {
  title: "Drop a folder or an archive of images",
  help: "One subfolder for each class, or a labels.csv beside the images. PNG, JPEG, TIFF, DICOM and more.",
  takes: "folders",
};

/** The reply's lists of images, each with its title. */
const NAMED = {
  changed: (n) => `${count(n, "stored image")} got a new label, group or split`,
  corrections_kept: (n) =>
    `${count(n, "file repeats", "files repeat")} what you have since corrected. Your corrections stand`,
  returned: (n) => `${count(n, "image that you had deleted is", "images that you had deleted are")} back`,
};

const unread = new Map();
const holdPage = (event) => event.preventDefault();

async function upload(dataset, files, query, onProgress) {
  // A dry run remembers nothing between requests, and any one file can have a label pattern refused.
  const isWhole = query.dry_run || query.label_pattern;
  const [batches, replies] = [isWhole ? [files] : inBatches(files), []];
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
  const added = sum(replies.map((reply) => reply.added));
  const duplicates = files.length - added - skipped.length - conflicts;
  const named = Object.fromEntries(Object.keys(NAMED).map((list) => [list, once(list)]));
  const notes = [...new Set(replies.flatMap((reply) => reply.notes))];
  return { ...replies.at(-1), ...named, added, skipped, conflicts, duplicates, notes };
}

/** Adds to `dataset`, or else makes a new one whose name is not among `taken`. */
export function uploader({ dataset, taken }) {
  const name = nameInput(dataset, { required: false, placeholder: "The folder's name" });
  const options = {
    label: textInput(),
    label_level: textInput({ pattern: "-?\\d+", title: "A whole number" }),
    label_pattern: textInput(),
    group_pattern: textInput(),
    file_column: textInput(),
    label_column: textInput(),
    group_column: textInput(),
    background: textInput(),
    frame: numberInput(),
  };
  const dryRun = checkbox();
  const status = h("div.stack", { role: "status" });
  let busy = false;

  async function receive(files) {
    if (busy) throw new Error("Wait for the upload that is under way.");
    const target = (name.value ||= freshName(files, taken));
    const query = Object.fromEntries(Object.entries(options).map(([key, input]) => [key, input.value]));
    if (dryRun.checked) query.dry_run = true;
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
      const report = await upload(target, files, query, onProgress);
      if (query.dry_run) {
        const store = () => {
          dryRun.checked = false;
          return receive(files);
        };
        return fill(status, dryRunReport(report), action("Upload these files", store));
      }
      unread.set(target, report);
      if (!status.isConnected) return;
      scrollTo(0, 0); // The report is at the top of the page.
      go("datasets", target);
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
      field("Label pattern", options.label_pattern, "Finds the class in each path, as in ([a-z]+)_\\d+."),
      field(
        "Group pattern",
        options.group_pattern,
        "Finds the patient or slide in each path, as in slide-(\\d+).",
      ),
      field("File column", options.file_column, "The heading of the label table's image names."),
      field("Label column", options.label_column, "The heading of the label table's classes."),
      field("Group column", options.group_column, "The heading of the label table's patients or slides."),
      field("Background", options.background, "The class of an unlabelled image whose annotation is empty."),
      field("Frame", options.frame, "Which page or frame of multi-frame files, from 0."),
    ),
  );
  const naming = !dataset && h("div.fields", null, field("Dataset name", name));
  const trying = tick(dryRun, "Dry run: show the result, but store nothing");
  return h("div.stack", null, naming, dropZone(ZONE, receive), trying, status, settings);
}

function fileList(title, headings, rows) {
  const list = more(
    title,
    table(headings, rows.slice(0, MOST_LISTED)),
    rows.length > MOST_LISTED && hint(`These are the first ${whole(MOST_LISTED)}.`),
  );
  list.open = rows.length <= 5;
  return rows.length > 0 && notice("warning", list);
}

const details = (report) => [
  notes("plain", report.notes),
  Object.entries(NAMED).map(([list, title]) =>
    fileList(
      title(report[list].length),
      ["File"],
      report[list].map(({ file }) => [file]),
    ),
  ),
  fileList(
    `${count(report.skipped.length, "file was", "files were")} skipped`,
    ["File", "Why"],
    report.skipped.map(({ file, reason }) => [file, reason]),
  ),
];

const dryRunReport = (report) => [
  notice(
    "plain",
    `Nothing was stored. The upload would add ${count(report.added, "image")}`,
    report.conflicts > 0 && ` and give ${count(report.conflicts, "conflict")}`,
    ". The dataset, and the report, would then be as follows.",
  ),
  table(
    ["Class", "#Images"],
    [...Object.entries(report.classes), ...(report.unlabelled ? [["No label", report.unlabelled]] : [])].map(
      ([label, images]) => [label, whole(images)],
    ),
  ),
  details(report),
];

/** What the last upload to `dataset` did. It is shown once. */
export function uploadReport(dataset) {
  const report = unread.get(dataset);
  if (!unread.delete(dataset)) return null;
  const { added, duplicates } = report;
  return [
    notice(
      "good",
      added ? `Added ${count(added, "image")}.` : "No image was new.",
      duplicates > 0 && ` ${count(duplicates, "file")} repeated an image that was already here.`,
    ),
    details(report),
  ];
}
