import { all } from "../lib/api.js";
import { noModels } from "../parts/choosers.js";
import { card, heading } from "../parts/layout.js";
import { versionTable } from "../parts/versions.js";

export async function modelListPage() {
  const versions = await all("/models");
  return [
    heading("Models", "A version never changes. The live one answers when a caller names no version."),
    versions.length ? card(null, versionTable(versions)) : noModels(),
  ];
}
