// A table with a row for each true class and a column for each decision.

import { h } from "../lib/dom.js";
import { scroller } from "./layout.js";

/** Beyond this a browser slows down, and nobody could read the table. */
export const MOST_GRID_CLASSES = 100;

const label = (text, scope) => h("th", { scope, title: text }, h("span", null, text));

/** `cell(true, decided)` gives a <td>. `last` is an added column: `{title, cell(true)}`. */
export function classTable({ name, classes, decisions = classes, cell, last }) {
  const upright = decisions.length > 6 || (decisions.length > 3 && decisions.some((text) => text.length > 9));
  const head = h(
    "tr",
    { class: upright && "upright" },
    h("td.corner", null, h("span", null, "Decided →"), h("span", null, "True class ↓")),
    decisions.map((text) => label(text, "col")),
    last && h("th.last", { scope: "col" }, last.title),
  );
  const line = (text, row) =>
    h(
      "tr",
      null,
      label(text, "row"),
      decisions.map((_, column) => cell(row, column)),
      last?.cell(row),
    );
  const attributes = { "aria-label": name, class: decisions.length > 6 && "dense" };
  return scroller(
    h("table.classes", attributes, h("thead", null, head), h("tbody", null, classes.map(line))),
  );
}
