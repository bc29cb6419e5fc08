// Addresses inside the console, which are `#/page/name?query`.

import { queryString } from "./api.js";

export const address = (page, name, query) =>
  `#/${page}${name ? `/${encodeURIComponent(name)}` : ""}${queryString(query)}`;

export function currentAddress() {
  const [route, query] = location.hash.slice(2).split("?");
  const [page, name = ""] = route.split("/");
  return { page, name: decodeURIComponent(name), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Draw the current page afresh, keeping the scroll position. */
export const redraw = () => dispatchEvent(new Event("redraw"));

export function go(page, name, query) {
  const target = address(page, name, query);
  if (target === location.hash) redraw();
  else location.hash = target;
}
