// Fields, and forms and buttons that show their own failures.

import { send } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { notice } from "./layout.js";

const NAME = "[A-Za-z0-9_][A-Za-z0-9._\\-]{0,99}";

export function field(label, control, help) {
  control.id = newId();
  const described = help && h("span.hint", { id: newId() }, help);
  if (described) control.setAttribute("aria-describedby", described.id);
  return h("div.field", null, h("label", { for: control.id }, label), control, described);
}

export const tick = (control, ...label) => h("label.tick", null, control, h("span", null, label));
export const checkbox = (attributes) => h("input", { type: "checkbox", ...attributes });
export const textInput = (attributes) =>
  h("input", { autocomplete: "off", spellcheck: "false", ...attributes });

export const nameInput = (value, attributes) =>
  textInput({
    value,
    required: true,
    pattern: NAME,
    title: "Letters, digits, '.', '_' and '-'",
    ...attributes,
  });

/** A number field would drop the comma of "2,5" and give 25, so this is a text field that refuses it. */
export const numberInput = (value, attributes) =>
  textInput({
    value,
    inputmode: "decimal",
    pattern: "\\s*(\\d+\\.?\\d*|\\.\\d+)([eE][+\\-]?\\d{1,2})?\\s*",
    title: "A number from 0, with a point for decimals, such as 2.5",
    ...attributes,
  });
export const numberIn = (input) => (input.value.trim() ? Number(input.value) : null);

/** `choices` are values, or `[value, text]`. */
export function select(choices, chosen, attributes) {
  return setChoices(h("select", attributes), choices, chosen);
}

export function setChoices(element, choices, chosen) {
  const option = (value, text = value) => h("option", { value, selected: value === chosen }, text);
  return fill(
    element,
    choices.map((choice) => option(...[choice].flat())),
  );
}

/** Run `work`, and put what goes wrong into `outlet`. */
export async function attempt(outlet, work) {
  fill(outlet);
  try {
    await work();
  } catch (error) {
    fill(outlet, notice("error", error.message));
    if (error instanceof TypeError || error instanceof ReferenceError) reportError(error);
  }
}

/** `aria-disabled` leaves the keyboard's focus where it is, as `disabled` would not. */
async function whileBusy(button, outlet, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  await attempt(outlet, work);
  button.ariaDisabled = null;
}

export function form(label, submit, ...children) {
  const [button, outlet] = [h("button.primary", null, label), h("div")];
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(button, outlet, submit);
  };
  // A browser cannot point at a wrong field inside a closed section.
  const reveal = ({ target }) => {
    for (let at = target; (at = at.parentElement?.closest("details"));) at.open = true;
  };
  const element = h("form", { onsubmit }, children, outlet, h("div", null, button));
  element.addEventListener("invalid", reveal, true);
  return element;
}

/** With a `question`, the user is asked first. */
export function action(label, work, question) {
  const outlet = h("div");
  const onclick = () => (!question || confirm(question)) && whileBusy(button, outlet, work);
  const button = h("button", { type: "button", onclick }, label);
  return h("div.action", null, button, outlet);
}

/** A plain link could not carry the key. */
export const download = (label, route, name) =>
  action(label, async () => {
    const href = URL.createObjectURL(await send("GET", route));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });

/** `show` gets only the reply to the last call, however the replies are ordered. */
export function latestOnly(outlet, ask, show) {
  let calls = 0;
  return (...given) => {
    const own = ++calls;
    return attempt(outlet, () =>
      ask(...given).then(
        (reply) => own === calls && show(reply),
        (error) => own === calls && Promise.reject(error),
      ),
    );
  };
}
