// The frame of the console: signing in, the menu, and the page that the address names.

import { session } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { address, currentAddress, redraw } from "./lib/navigation.js";
import { comparePage } from "./pages/compare.js";
import { costListPage, costsPage } from "./pages/costs.js";
import { datasetPage } from "./pages/dataset.js";
import { datasetListPage } from "./pages/datasets.js";
import { decidePage } from "./pages/decide.js";
import { jobListPage, jobPage } from "./pages/jobs.js";
import { mapPage } from "./pages/map.js";
import { modelPage } from "./pages/model.js";
import { modelListPage } from "./pages/models.js";
import { signInPage } from "./pages/sign-in.js";
import { trainPage } from "./pages/train.js";
import { empty, heading, link, notice } from "./parts/layout.js";

/** A page takes `{name, query, signal}` and gives its elements. `signal` aborts once the user has left. */
const PAGES = [
  { page: "datasets", title: "Datasets", index: datasetListPage, named: datasetPage, trains: true },
  { page: "costs", title: "Costs", index: costListPage, named: costsPage, trains: true },
  { page: "train", title: "Train", index: trainPage, trains: true },
  { page: "models", title: "Models", index: modelListPage, named: modelPage },
  { page: "decide", title: "Decide", index: decidePage },
  { page: "map", title: "Map", index: mapPage },
  { page: "compare", title: "Compare", index: comparePage, trains: true },
  { page: "jobs", title: "Jobs", index: jobListPage, named: jobPage },
];

const [header, main] = [document.querySelector("header"), document.querySelector("main")];
let visit = new AbortController();

const allowedPages = () => PAGES.filter(({ trains }) => !trains || session.mayTrain());

function menu(current) {
  const brand = h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "texcost");
  if (!session.caller) return brand;
  const item = ({ page, title }) =>
    h("a", { href: address(page), "aria-current": page === current && "page" }, title);
  return [
    brand,
    h("nav", { "aria-label": "Pages" }, allowedPages().map(item)),
    h(
      "div.account",
      null,
      h("a", { href: "docs" }, "API"),
      h("span", { title: `Role: ${session.caller.role}` }, session.caller.name),
      h("button.quiet", { onclick: () => session.close() }, "Sign out"),
    ),
  ];
}

async function content(signal, reason) {
  try {
    if (!session.caller && session.hasKey()) await session.open();
    if (!session.caller) return [null, signInPage(reason)];
    const { page, name, query } = currentAddress();
    const found = allowedPages().find(
      (each) => each.page === (page || (session.mayTrain() ? "datasets" : "decide")),
    );
    if (!found)
      return [null, [heading("No such page"), empty("This key has no page here.", link("#/", "Start"))]];
    return [found.page, await ((name && found.named) || found.index)({ name, query, signal })];
  } catch (error) {
    if (error.status === 401) return [null, signInPage(error.message)];
    if (error.status === undefined) reportError(error);
    const again = h("button", { onclick: redraw }, "Try again");
    return [null, [heading("This page cannot be shown"), notice("error", error.message), again]];
  }
}

async function draw({ type, detail } = {}) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.inert = true;
  const [page, elements] = await content(signal, detail);
  if (signal.aborted) return;
  fill(header, menu(page));
  fill(main, elements).inert = false;
  document.title = `${main.querySelector("h1").textContent} · texcost`;
  if (type !== "redraw") scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

for (const type of ["hashchange", "redraw", "signedout"]) addEventListener(type, draw);
// A file dropped beside a drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
draw();
