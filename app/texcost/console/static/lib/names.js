/** A name from the dropped folder or file that is not yet `taken`, so that nothing changes by accident. */
export function freshName(files, taken) {
  const tops = new Set(files.map(({ path }) => path.split("/")[0].replace(/(\.tar)?\.[a-z]\w*$/i, "")));
  const plain = tops.size === 1 ? [...tops][0].normalize("NFKD").replace(/\p{M}/gu, "") : "";
  const stem =
    plain
      .replace(/[^\w.]+/g, "-")
      .replace(/^[.-]+|-+$/g, "")
      .slice(0, 90) || "unnamed";
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}-${number}`;
  return name;
}
