// Divides a big folder into uploads that are each laid out as the whole folder would be.

import { sum } from "./words.js";

const MOST_FILES = 1000;
const MOST_BYTES = 512 * 2 ** 20;
/** Label tables, masks and archives bear on other files, so these must arrive together. */
const TIED = /\.(csv|tsv|tab|txt|zip|tar|t?gz|t?bz2?|t?xz)$|mask/i;

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const kindOf = (path) =>
  `${folderOf(path)} ${/(^|\/)[.~][^/]*$/.test(path)} ${path.match(/\.[a-z]+$/i) ?? ""}`;
const bytes = (files) => sum(files.map(({ file }) => file.size));

/** The server settles `Tumor` against `tumor` by counting, which batches could do differently. */
function hasRivalSpellings(files) {
  const names = [...new Set(files.flatMap(({ path }) => folderOf(path).split("/")))];
  return new Set(names.map((name) => name.toLowerCase().replace(/\s/g, ""))).size < names.length;
}

/**
 * Lists of `{path, file}`. The server tells classes and splits from the set of folders that it sees, so every
 * batch holds a sample of each folder. A sample that arrives again is stored only once.
 */
export function inBatches(files) {
  const batches = Math.ceil(Math.max(files.length / MOST_FILES, bytes(files) / MOST_BYTES));
  if (batches < 2 || files.some(({ path }) => TIED.test(path)) || hasRivalSpellings(files)) return [files];
  const samples = new Set(new Map(files.map((each) => [kindOf(each.path), each])).values());
  if (samples.size > files.length / batches / 2) return [files];
  const others = files.filter((each) => !samples.has(each));
  const size = Math.ceil(others.length / batches);
  return Array.from({ length: batches }, (_, n) => [...samples, ...others.slice(n * size, (n + 1) * size)]);
}
