// The graph: one row an operation, in boxes by layer. Only the current layer's boxes are open.

const GRAPH = { width: 240, dot: 38, text: 54, indent: 8, rowsWhenAllOpen: 20 };

/** The layers of a Sequential have only numbers for names. */
const layerName = (path) => (/^\d+(\.|$)/.test(path) ? `layer ${path}` : path);

/** Nest the nodes by their layers. A layer that is called twice gets two boxes. */
function nestNodes(nodes) {
  const root = { children: [], nodes: [] };
  nodes.forEach((node, id) => {
    let group = root;
    for (const name of node.layer) {
      const last = group.children.at(-1);
      if (!last?.children || last.name !== name)
        group.children.push({ name, children: [], nodes: [] });
      group = group.children.at(-1);
      group.nodes.push(id);
    }
    group.children.push({ name: node.name, nodes: [id] });
  });
  return root.children.map(simplify);
}

/** A layer of one operation needs no box, and nor does a layer that only holds another. */
function simplify(item) {
  if (!item.children) return item;
  const children = item.children.map(simplify);
  if (children.length > 1) return { ...item, children };
  const [only] = children;
  const isLayer = only.children || only.detail;
  return isLayer
    ? { ...only, name: `${item.name}.${only.name}` }
    : { ...only, name: item.name, detail: only.name };
}

const layerTree = nestNodes(trace.nodes);
const countRows = (items) =>
  items.reduce((sum, item) => sum + 1 + countRows(item.children ?? []), 0);
const allOpen = countRows(layerTree) <= GRAPH.rowsWhenAllOpen;
const rowHeight = Math.max(27, Math.min(48, 460 / countRows(layerTree)));

/** The rows to draw, in order. An open layer's row is its heading, and knows where its box ends. */
function visibleRows(items, currentNode, depth = 0, rows = []) {
  for (const item of items) {
    const open = Boolean(item.children) && (allOpen || item.nodes.includes(currentNode));
    const row = { item, depth, open, y: (rows.length + 0.7) * rowHeight };
    rows.push(row);
    if (open) row.lastY = visibleRows(item.children, currentNode, depth + 1, rows).at(-1).y;
  }
  return rows;
}

function showGraph(stepNumber, chooseNode) {
  const step = trace.steps[stepNumber];
  const rows = visibleRows(layerTree, step.node);
  const rowOf = new Map(
    rows.flatMap((row) => (row.open ? [] : row.item.nodes.map((id) => [id, row]))),
  );
  const reached = new Map(
    [...passesThrough(stepNumber)].map(([id, phase]) => [rowOf.get(id), phase]),
  );

  const arrowhead = svgElement(
    "marker",
    {
      id: "arrowhead",
      viewBox: "0 0 10 10",
      refX: 15,
      refY: 5,
      markerWidth: 3.6,
      markerHeight: 3.6,
      orient: "auto",
    },
    svgElement("path", { d: "M0 0 L10 5 L0 10 Z" }),
  );
  const drawing = svgElement(
    "svg",
    { viewBox: `0 0 ${GRAPH.width} ${(rows.length + 0.4) * rowHeight}` },
    arrowhead,
    ...rows.filter((row) => row.open).map(drawBox),
    ...drawEdges(rowOf, step),
    ...rows.map((row) => drawRow(row, row === rowOf.get(step.node), reached.get(row), chooseNode)),
  );
  const graph = byId("graph");
  graph.replaceChildren(drawing);
  reveal(graph, graph.querySelector(".current"));
}

/** For each node that has been reached by a step, the last pass that went through it. */
function passesThrough(stepNumber) {
  const passes = new Map(trace.nodes.flatMap((node, id) => (node.given ? [[id, "given"]] : [])));
  const mark = (id, phase) => {
    passes.delete(id); // so that the latest comes last, and colours a closed layer's dot
    passes.set(id, phase);
  };
  for (const { node, phase } of trace.steps.slice(0, stepNumber + 1)) mark(node, phase);
  // A sum hands its gradient on unchanged, so no step marks it.
  const current = trace.steps[stepNumber];
  const earliest = current.phase === "backward" ? current.node : 0;
  for (let id = trace.nodes.length - 1; id > earliest; id -= 1) {
    const inputs = passes.get(id) === "backward" ? trace.nodes[id].inputs : [];
    for (const input of inputs)
      if (input > earliest && !trace.nodes[input].given) mark(input, "backward");
  }
  return passes;
}

function drawBox({ depth, y, lastY }) {
  const x = GRAPH.text - 6 + depth * GRAPH.indent;
  const [width, height] = [GRAPH.width - x - 4 - 2 * depth, lastY - y + rowHeight - 2];
  return svgElement("rect", { class: "box", x, y: y - rowHeight / 2 + 1, width, height, rx: 6 });
}

/** Values flow down the edges into the current node. Gradients flow up the same edges, out of it. */
function drawEdges(rowOf, step) {
  const edges = new Map();
  trace.nodes.forEach((node, id) => {
    for (const input of node.inputs) {
      const [from, to] = [rowOf.get(input).y, rowOf.get(id).y];
      const key = `${from} ${to}`;
      if (from !== to && !edges.get(key)?.flowing)
        edges.set(key, { from, to, flowing: id === step.node });
    }
  });
  return [...edges.values()]
    .sort((a, b) => a.flowing - b.flowing)
    .map(({ from, to, flowing }) => {
      const rowsApart = Math.round(Math.abs(to - from) / rowHeight);
      const bend = GRAPH.dot - (rowsApart === 1 ? 0 : Math.min(46, 14 + 5 * rowsApart));
      const [start, end] = flowing && step.phase === "backward" ? [to, from] : [from, to];
      const lead = Math.sign(end - start) * 6;
      const d = `M${GRAPH.dot} ${start} C${bend} ${start + lead} ${bend} ${end - lead} ${GRAPH.dot} ${end}`;
      return svgElement(
        "path",
        flowing
          ? { d, class: "edge flowing", "marker-end": "url(#arrowhead)" }
          : { d, class: "edge" },
      );
    });
}

function drawRow({ item, depth, open, y }, isCurrent, phase, chooseNode) {
  const x = GRAPH.text + depth * GRAPH.indent;
  const name = (item.children ? `${open ? "▾" : "▸"} ` : "") + layerName(item.name);
  const room = Math.floor((GRAPH.width - x - 10) / 7.1); // in letters
  const isTelling = item.detail && !name.endsWith(item.detail);
  const detail = isTelling && name.length + 0.9 * item.detail.length + 1 < room ? item.detail : "";
  const row = svgElement(
    "g",
    { class: `row ${item.children ? "group" : ""} ${isCurrent ? "current" : ""}` },
    svgElement("title", {}, [item.name, item.detail ?? ""].join(" ")),
    svgElement("rect", {
      x: x - 5,
      y: y - 11,
      width: GRAPH.width - x - 2 - 2 * depth,
      height: 22,
      rx: 5,
    }),
    svgElement(
      "text",
      { x, y },
      name.length > room ? `…${name.slice(2 - room)}` : name,
      svgElement("tspan", { class: "detail", dx: 6 }, detail),
    ),
  );
  if (!open)
    row.append(
      svgElement("circle", { cx: GRAPH.dot, cy: y, r: 5, class: phase ? `reached ${phase}` : "" }),
    );
  row.addEventListener("click", () => chooseNode(item.nodes));
  return row;
}
