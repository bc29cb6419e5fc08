// Divides a big folder into uploads that are each laid out as the whole folder would be.

import { sum } from "./words.js";

const MOST_FILES = 1000;
const MOST_BYTES = 512 * 2 ** 20;
/** Any other file may be a table, an annotation or an archive, and bear on the rest. */
const IMAGE_OR_CLUTTER =
  /\.(png|jpe?g|jfif|bmp|tiff?|webp|gif|p[bgpn]m|jp2|j2k|jxl|avif|hei[cf]|npy|ras|dcm|dicom|ima|db|ini|md|pdf)$|(^|\/)\.?[^./]*$/i;
const MARKING = /^(gts?|.*truth|.*mask.*|labels?|lbls?|anno|annot(ation)?s?|segs?|segmentations?|outlines?|rois?)$/;

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const kindOf = (path) =>
  `${folderOf(path)} ${/(^|\/)[.~][^/]*$/.test(path)} ${path.match(/\.[a-z]+$/i) ?? ""}`;
const bytes = (files) => sum(files.map(({ file }) => file.size));
const wordsOf = (text) =>
  text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .toLowerCase()
    .match(/\d+|\p{L}+/gu) ?? [];
const stemOf = (path) => wordsOf(path.slice(folderOf(path).length).replace(/\.[^.]*$/, ""));

/** The server settles `Tumor` against `tumor` by counting, which batches could do differently. */
function hasRivalSpellings(files) {
  const names = [...new Set(files.flatMap(({ path }) => folderOf(path).split("/")))];
  return new Set(names.map((name) => name.toLowerCase().replace(/\s|\.0+$/g, ""))).size < names.length;
}

/** An outline is told by its image, whose stem it extends, or by the other files that are named like it. */
function mayHoldOutlines(files) {
  const stems = files.map(({ path }) => stemOf(path));
  const known = new Set(stems.map(String));
  const extendsAnother = (words) =>
    words.some((_, at) => at > 0 && (known.has(`${words.slice(at)}`) || known.has(`${words.slice(0, at)}`)));
  const isMarked = ({ path }) => wordsOf(path).some((word) => MARKING.test(word));
  return stems.some(extendsAnother) || files.some(isMarked);
}

/**
 * Lists of `{path, file}`. The server tells classes and splits from the set of folders that it sees, so every
 * batch holds a sample of each folder. A sample that arrives again is stored only once. Files of one stem
 * stay together.
 */
export function inBatches(files) {
  const batches = Math.ceil(Math.max(files.length / MOST_FILES, bytes(files) / MOST_BYTES));
  if (batches < 2 || !files.every(({ path }) => IMAGE_OR_CLUTTER.test(path))) return [files];
  if (hasRivalSpellings(files) || mayHoldOutlines(files)) return [files];
  const byStem = Map.groupBy(files, ({ path }) => `${stemOf(path)}`);
  const sampled = new Set(new Map(files.map(({ path }) => [kindOf(path), `${stemOf(path)}`])).values());
  const samples = [...sampled].flatMap((stem) => byStem.get(stem));
  if (samples.length > files.length / batches / 2) return [files];
  const others = [...byStem].filter(([stem]) => !sampled.has(stem)).map(([, namesakes]) => namesakes);
  const size = Math.ceil(others.length / batches);
  return Array.from({ length: batches }, (_, n) => [
    ...samples,
    ...others.slice(n * size, (n + 1) * size).flat(),
  ]);
}
