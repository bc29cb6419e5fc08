// The blocks that pages are made of.

import { h } from "../lib/dom.js";

export const heading = (title, lead, ...actions) =>
  h("div.heading", null, h("div", null, h("h1", null, title), lead && hint(lead)), row(actions));

export const card = (title, ...children) => h("section.card", null, title && h("h2", null, title), children);
export const columns = (...children) => h("div.columns", null, children);
export const row = (...children) => h("div.row", null, children);
export const hint = (...children) => h("p.hint", null, children);
export const link = (href, text) => h("a", { href }, text);
export const linkButton = (href, text) => h("a.button", { href }, text);
export const nextStep = (href, text) => h("a.button.primary", { href }, text);
export const empty = (text, action) => h("div.empty", null, h("p", null, text), action);
export const more = (title, ...children) => h("details", null, h("summary", null, title), children);

/** `tone` is "good", "warning", "error" or "plain". The words carry the meaning, and colour only adds to it. */
export const badge = (tone, text) => h(`span.badge.${tone}`, null, text);
export const notice = (tone, ...children) =>
  h(`div.notice.${tone}`, { role: tone === "error" && "alert" }, children);
export const notes = (tone, texts) => texts.map((text) => notice(tone, text));

export const figures = (...children) => h("dl.figures", null, children);
export const figure = (name, value, detail) =>
  h("div", null, h("dt", null, name), h("dd.value", null, value), detail && h("dd.hint", null, detail));

/** `pairs` are `[name, value]`. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    null,
    pairs.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
  );

/** The keyboard can scroll it, through a link or field inside or else by itself. */
export function scroller(content) {
  return h("div.scroller", { tabindex: !content.querySelector("a, button, input") && 0 }, content);
}

/** A heading that starts with "#" marks a column of figures. */
export function table(headings, rows) {
  const style = (column) => ({ class: headings[column].startsWith("#") && "number" });
  const head = headings.map((text, column) =>
    h("th", { scope: "col", ...style(column) }, text.replace(/^#/, "")),
  );
  const line = (cells) =>
    h(
      "tr",
      null,
      cells.map((cell, column) => h("td", style(column), cell)),
    );
  return scroller(
    h("table.list", null, h("thead", null, h("tr", null, head)), h("tbody", null, rows.map(line))),
  );
}
