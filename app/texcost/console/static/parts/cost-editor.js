// The cost matrix as a grid of fields, each of which is said in words.

import { ARROWS, fill, h } from "../lib/dom.js";
import { exact, largest, percent, quoted } from "../lib/words.js";
import { classTable, MOST_GRID_CLASSES } from "./class-table.js";
import { field, numberIn, numberInput } from "./controls.js";
import { hint } from "./layout.js";

const TYPING_PAUSE = 200;

const shares = (title, given) => {
  const listed = Object.entries(given).map(([label, share]) => `${quoted(label)} ${percent(share)}`);
  return listed.length > 0 && hint(`${title}: ${listed.join(", ")}.`);
};

/**
 * `grid` is a reply of `costGrid`. `onChange` is called once typing pauses.
 * Gives the `element`, and `costs()`, which throws while a field holds no number.
 */
export function costEditor(grid, onChange) {
  const { classes, priors, min_recall } = grid;
  const matrix = grid.matrix.map((costs) => [...costs]);
  const decisions = classes.length > MOST_GRID_CLASSES ? [] : classes;
  const ANY = decisions.length;
  const inputs = classes.map(() => []);
  const words = h(
    "p.sentence",
    { role: "status" },
    "Choose a cell to read it in words. Arrow keys move about.",
  );
  const review = numberInput(grid.review, { placeholder: "No review", oninput: changed });
  let [entry, timer] = [];

  const misses = (row) => matrix[row].filter((_, column) => column !== row);
  const commonCost = (row) => (new Set(misses(row)).size === 1 ? misses(row)[0] : "");

  function subject(row, column) {
    if (column === ANY) return `Missing ${quoted(classes[row])} in any way`;
    if (column === row) return `Rightly deciding ${quoted(classes[row])}`;
    return `Deciding ${quoted(classes[column])} when the truth is ${quoted(classes[row])}`;
  }

  function say(row, column) {
    const [input, what] = [inputs[row][column], subject(row, column)];
    if (!input.validity.valid) fill(words, `${what}: type a number from 0, with a point for decimals.`);
    else if (!input.value) fill(words, `${what}: type one cost for the whole row.`);
    else fill(words, `${what} costs ${exact(numberIn(input))}.`);
  }

  function shade() {
    const most = largest(matrix.map(largest)) || 1;
    const least = matrix.reduce((low, _, row) => Math.min(low, ...misses(row)), most);
    const heat = (cost) => (cost ? 0.1 + (0.9 * Math.max(cost - least, 0)) / (most - least || 1) : 0);
    inputs.forEach((line, row) =>
      decisions.forEach((_, column) => line[column].style.setProperty("--heat", heat(matrix[row][column]))),
    );
  }

  function edit(row, column) {
    const input = inputs[row][column];
    const cost = numberIn(input);
    if (input.validity.valid && cost !== null) {
      if (column === ANY) {
        matrix[row] = matrix[row].map((old, at) => (at === row ? old : cost));
        decisions.forEach((_, at) => at !== row && (inputs[row][at].value = cost));
      } else {
        matrix[row][column] = cost;
        inputs[row][ANY].value = commonCost(row);
      }
    }
    say(row, column);
    changed();
  }

  function changed() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      shade();
      onChange();
    }, TYPING_PAUSE);
  }

  /** The grid is one stop of the Tab key. */
  function enter(input) {
    if (entry) entry.tabIndex = -1;
    (entry = input).tabIndex = 0;
  }

  function move(event, row, column) {
    const { selectionStart, selectionEnd, value } = event.target;
    const [down, across] = ARROWS.get(event.key) ?? [0, 0];
    const amidText = (across < 0 && selectionStart > 0) || (across > 0 && selectionEnd < value.length);
    const next = (down || across) && !amidText && inputs[row + down]?.[column + across];
    if (!next) return;
    event.preventDefault();
    next.focus();
  }

  function cell(row, column) {
    const input = numberInput(column === ANY ? commonCost(row) : matrix[row][column], {
      "aria-label": subject(row, column),
      required: column !== ANY,
      placeholder: column === ANY && "varies",
      tabindex: -1,
      oninput: () => edit(row, column),
      onkeydown: (event) => move(event, row, column),
      onfocus: () => {
        enter(input);
        input.select();
        say(row, column);
      },
    });
    return h("td", { class: column === ANY && "last" }, (inputs[row][column] = input));
  }

  const last = { title: "Any miss", cell: (row) => cell(row, ANY) };
  const element = h(
    "div.stack",
    null,
    classTable({ name: "Cost matrix", classes, decisions, cell, last }),
    words,
    h(
      "div.fields.wide",
      null,
      field("Cost of a review", review, "An image goes to a person where that is cheaper."),
    ),
    shares("Class shares in use", priors),
    shares("Least recall", min_recall),
  );
  enter(inputs[0][ANY]);
  shade();

  function costs() {
    const wrong = element.querySelector("input:invalid");
    if (wrong)
      throw new Error(`${wrong.ariaLabel ?? "Cost of a review"}: give a number from 0, such as 2.5.`);
    return { classes, matrix, review: numberIn(review), priors, min_recall };
  }
  return { element, costs };
}
