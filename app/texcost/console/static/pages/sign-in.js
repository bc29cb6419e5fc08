import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { redraw } from "../lib/navigation.js";
import { field, form, textInput } from "../parts/controls.js";
import { card, hint, notice } from "../parts/layout.js";

export function signInPage(reason) {
  const key = textInput({
    type: "password",
    required: true,
    autofocus: true,
    pattern: "[ -~]+",
    title: "A key has only plain letters, digits and signs",
  });
  const signIn = async () => {
    await session.open(key.value.trim());
    redraw();
  };
  const help = "It is kept in this tab only, until you sign out or close it.";
  return h(
    "div.narrow",
    null,
    card(
      null,
      h("h1", null, "Sign in"),
      h(
        "p",
        null,
        "Upload labelled images, say what each mistake costs, and get the decisions that cost least.",
      ),
      reason && notice("warning", reason),
      form("Sign in", signIn, field("API key", key, help)),
    ),
    hint(
      "Ask whoever runs this server for a key. If that is you, it is the value of ",
      h("code", null, "TEXCOST_API_KEY"),
      " or, without that setting, in the file ",
      h("code", null, "api-key"),
      " in the data folder.",
    ),
  );
}
