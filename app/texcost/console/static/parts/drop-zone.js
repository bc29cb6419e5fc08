// Takes files and folders by dragging or, for the keyboard, by buttons.

import { h } from "../lib/dom.js";
import { attempt } from "./controls.js";
import { hint, row } from "./layout.js";

async function filesUnder(entry) {
  if (entry.isFile)
    return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const [reader, children] = [entry.createReader(), []];
  // A folder is listed a hundred names at a time.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) children.push(...some);
  return (await Promise.all(children.map(filesUnder))).flat();
}

const named = (file) => ({ path: file.webkitRelativePath || file.name, file });

async function dropped(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesUnder(entry) : named(item.getAsFile());
  });
  return (await Promise.all(found)).flat();
}

/** `receive` gets a list of `{path, file}`. `takes` is "file", "files" or "folders". */
export function dropZone({ title, help, takes }, receive) {
  const outlet = h("div");
  const deliver = (pending) =>
    attempt(outlet, async () => {
      const files = await pending;
      if (!files.length) throw new Error("That holds no file.");
      if (takes === "file" && files.length > 1) throw new Error("Give one file at a time.");
      await receive(files.sort((one, other) => (one.path < other.path ? -1 : 1)));
    });

  function chooser(label, attributes) {
    const onchange = () => {
      deliver([...input.files].map(named));
      input.value = "";
    };
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [h("button", { type: "button", onclick: () => input.click() }, label), input];
  }

  const zone = h(
    "div.drop-zone",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => {
        zone.classList.remove("over");
        deliver(dropped(event.dataTransfer));
      },
    },
    h("strong", null, title),
    hint(help),
    row(
      takes === "folders" && chooser("Choose a folder", { webkitdirectory: true }),
      takes === "file" ? chooser("Choose a file") : chooser("Choose files", { multiple: true }),
    ),
  );
  return h("div.stack", null, zone, outlet);
}
