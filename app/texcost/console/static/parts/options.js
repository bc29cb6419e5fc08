// Fields for a method's or a descriptor's options, built from its JSON Schema.

import { h } from "../lib/dom.js";
import { sentenceCase } from "../lib/words.js";
import { checkbox, field, numberIn, numberInput, select, textInput, tick } from "./controls.js";
import { hint, more } from "./layout.js";

const plain = (text = "") => text.replaceAll("`", "");
export const summaryOf = (entry) => plain(entry.description.split("\n\n")[0]);

/** The control, and a function that reads its value. */
function control(name, property, given) {
  const schema = property.anyOf?.find(({ type }) => type !== "null") ?? property;
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const text = (choice) => (typeof choice === "boolean" ? (choice ? "yes" : "no") : String(choice));
    const list = select(choices.map(text), text(given));
    return [list, () => choices[list.selectedIndex]];
  }
  if (schema.type === "integer" || schema.type === "number") {
    const input = numberInput(given);
    return [input, () => numberIn(input)];
  }
  const input = textInput({
    value: given === null || schema.type === "string" ? given : JSON.stringify(given),
  });
  const read = () => {
    try {
      return schema.type === "string" ? input.value || null : JSON.parse(input.value || "null");
    } catch {
      throw new Error(`${sentenceCase(name)}: ${input.value} is not JSON. Write a list as [1, 2, 3].`);
    }
  };
  return [input, read];
}

/** `entry` is from /methods or /descriptors. `choice()` gives its name and the options that were changed. */
export function optionFields(entry) {
  const options = Object.entries(entry.options.properties)
    .filter(([name]) => name !== "name")
    .map(([name, property]) => {
      const [element, read] = control(name, property, entry.defaults[name]);
      return { name, read, element: field(sentenceCase(name), element, plain(property.description)) };
    });
  const choice = () => {
    const values = options.map(({ name, read }) => [name, read()]);
    const isChanged = ([name, value]) => JSON.stringify(value) !== JSON.stringify(entry.defaults[name]);
    return { name: entry.name, ...Object.fromEntries(values.filter(isChanged)) };
  };
  const fields = h(
    "div.fields",
    null,
    options.map(({ element }) => element),
  );
  return {
    choice,
    element: options.length > 0 && more(`Options of ${entry.name}`, fields, hint(entry.citation)),
  };
}

/** A tick for each entry, with its options once it is ticked. `chosen()` gives their choices. */
export function checklist(legend, entries, ticked = []) {
  const items = entries.map((entry) => {
    const options = optionFields(entry);
    const shown = h("fieldset.indented", null, options.element);
    const box = checkbox({ checked: ticked.includes(entry.name), disabled: Boolean(entry.unavailable) });
    (box.onchange = () => (shown.hidden = shown.disabled = !box.checked))();
    const about = h("span.hint", null, plain(entry.unavailable ?? summaryOf(entry)));
    return { box, options, element: [tick(box, h("strong", null, entry.name), " ", about), shown] };
  });
  return {
    element: h(
      "fieldset.stack",
      null,
      h("legend", null, legend),
      items.map(({ element }) => element),
    ),
    chosen: () => items.filter(({ box }) => box.checked).map(({ options }) => options.choice()),
  };
}
