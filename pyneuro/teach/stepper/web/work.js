// The definition with its current line, that line's variables, and the arithmetic that it did.

function showWork(part, lineNumber) {
  const line = part.lines[lineNumber];
  const source = trace.sources[line ? line.source : part.source];
  byId("stack").textContent = line ? trace.texts[line.stack] : source.name;
  byId("file").textContent = source.file;
  byId("entry").textContent = part.entry && `On the way to ${part.entry}`;
  byId("line-counter").textContent = line ? `${lineNumber + 1} / ${part.lines.length}` : "";
  showCode(source, line);
  showVariables(line?.variables ?? []);

  const skipped = line?.skipped ? `(${line.skipped.toLocaleString("en")} skipped)` : "";
  const missing = part.maps.length
    ? "The lines of this part were left out, to keep the page quick to make."
    : "";
  const remark = element("span", "remark", line ? skipped : missing);
  byId("arithmetic").replaceChildren(remark, element("span", "sum", line?.arithmetic ?? ""));
}

function showCode(source, line) {
  const code = byId("code");
  const rows = source.lines.map((pieces, n) => {
    const row = element(
      "div",
      source.first + n === line?.number ? "line current" : "line",
      writeCode(pieces),
    );
    row.dataset.number = source.first + n;
    return row;
  });
  code.replaceChildren(...rows);
  const current = code.querySelector(".current");
  if (line?.helper) current?.after(helperLine(...line.helper));
  reveal(code, current);
}

const writeCode = (pieces) =>
  element("code", "", ...pieces.map(([kind, text]) => element("span", kind, text)));

/** The line of a small function, such as `dot`, that the current line has called. */
function helperLine(sourceId, number) {
  const source = trace.sources[sourceId];
  const [[kind, text], ...rest] = source.lines[number - source.first] ?? [["", ""]];
  return element(
    "div",
    "helper",
    element("b", "", `↳ ${source.name}`),
    writeCode([[kind, text.trimStart()], ...rest]),
  );
}

/** A docstring's equations, in which `p_k` is p with the subscript k. */
function showFormula(formula) {
  const typeset = (line) =>
    line
      .split(/(?<![A-Za-z_]{2})_(\{[^}]*\}|[A-Za-z]+)/)
      .map((piece, n) => (n % 2 ? element("sub", "", piece.replace(/[{}]/g, "")) : piece));
  byId("formula").replaceChildren(
    ...formula.split("\n").map((line) => element("span", "", ...typeset(line))),
  );
}

function showVariables(variables) {
  const list = byId("variables");
  const rows = variables.flatMap(([nameId, textId, changed]) => {
    const [name, text] = [trace.texts[nameId], trace.texts[textId]];
    const value = element("dd", changed ? "changed" : "", text);
    value.title = text;
    return [element("dt", changed ? "changed" : "", name), value];
  });
  list.replaceChildren(...rows);
  reveal(list, [...list.querySelectorAll("dd.changed")].at(-1) ?? list.lastElementChild);
}
