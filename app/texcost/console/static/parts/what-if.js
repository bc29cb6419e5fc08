// A model's held-out decisions beside the costs that move them.

import { costGrid, path, post, put, session } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { address, redraw } from "../lib/navigation.js";
import { count, reference } from "../lib/words.js";
import { field, form, latestOnly, nameInput } from "./controls.js";
import { costEditor } from "./cost-editor.js";
import { card, hint, link, notes, notice } from "./layout.js";
import { caveats } from "./report.js";
import { confusion, decisionsMoved, scoreFigures } from "./scores.js";

function saver(model, editor) {
  const [name, done] = [nameInput(`${model.name}-tuned`), h("div", { role: "status" })];
  const save = async () => {
    const saved = reference(await put(path`/cost-matrices/${name.value}`, editor.costs()));
    const use = link(address("decide", null, { model: reference(model), costs: saved }), "Decide under them");
    fill(done, notice("good", `Saved as ${saved}. `, use));
  };
  return form("Save these costs", save, h("div.fields", null, field("Save as", name)), done);
}

export async function whatIf(model) {
  const own = model.report.held_out;
  const grid = await costGrid(model.costs, model.classes);
  const [headline, matrix, fault] = [h("div.stack"), h("div.stack"), h("div")];
  const [movement, saving] = [h("div", { role: "status" }), h("div", { hidden: true })];

  async function rescore() {
    const costs = structuredClone(editor.costs());
    return { costs, ...(await post(path`/models/${reference(model)}/rescore`, { costs })) };
  }

  function show({ costs, held_out: scores, dearest_mistake }) {
    const moved = decisionsMoved(scores, own);
    const back = h("button.quiet", { onclick: redraw }, "Back to the model's costs");
    const words = moved
      ? `At least ${count(moved, "held-out decision")} moved.`
      : "The counts are as they were.";
    fill(
      headline,
      notice("warning", "These figures are for the costs that you are trying. ", back),
      scoreFigures(scores),
      notes("warning", scores.notes),
    );
    fill(matrix, confusion(scores, costs.matrix, own));
    fill(movement, notice("plain", h("strong", null, words), " ", dearest_mistake));
    saving.hidden = false;
  }

  const editor = costEditor(grid, latestOnly(fault, rescore, show));
  fill(headline, notice("plain", "Under the model's own costs. ", grid.dearest_mistake), scoreFigures(own));
  fill(matrix, confusion(own, grid.matrix));
  fill(saving, session.mayTrain() && saver(model, editor));
  fill(movement, hint("Change a cost to see the decisions move. The model itself stays as it is."));
  const decisions = card("Decisions on held-out images", matrix);
  const costs = card("Try other costs", editor.element, fault, movement, saving);
  return [headline, caveats(model.report), h("div.beside", null, decisions, costs)];
}
