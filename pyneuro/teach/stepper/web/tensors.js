// The row of pictures: what a step reads, what it writes, and the terms of the worked entry.

function showTensors(step, partNumber, choosePart) {
  const part = step.parts[partNumber];
  const stage = byId("tensors");
  const figures = part.maps.map((map) => {
    const figure = element("figure", map.result ? "map result" : "map");
    figure.dataset.name = map.name;
    const { least, most } = widthsOf(map);
    figure.style.flex = `${(map.main ? 8 : 1) * (most - least)} 1 ${least}rem`;
    figure.style.maxWidth = `${most}rem`;
    figure.addEventListener("click", () => enlarge(map));
    return figure;
  });
  const row = element("div", "pictures", ...figures);
  stage.replaceChildren(row);

  const firstResult = part.maps.findIndex((map) => map.result);
  if (firstResult > 0) figures[firstResult].before(element("div", "arrow", "→"));
  if (figures.length === 0) row.append(element("p", "missing", "This step has no values to show."));
  const chart = step.chart && drawChart(step.chart, partNumber, choosePart);
  if (chart) row.append(chart.figure);
  if (part.terms) row.append(drawRanking(part.terms));

  // The browser has now shared out the width, and each map is drawn to fit its share.
  const unit = rem();
  const widths = figures.map((figure) => figure.getBoundingClientRect().width / unit);
  const height = stage.clientHeight / unit;
  figures.forEach((figure, n) => drawMap(figure, part.maps[n], widths[n], height));
  chart?.label();
}

/** Show every stored entry of a map, over the rest of the page. It scrolls if labels need it to. */
function enlarge(map) {
  if (!map) return;
  hideTooltip();
  const dialog = byId("enlarged");
  if (!dialog.open) dialog.showModal();
  const { layer, parts } = trace.steps[position.step];
  const part = parts.length > 1 ? parts[position.part].name : "";
  byId("enlarged-place").textContent = [layerName(layer), part].filter(Boolean).join(" › ");
  const box = byId("enlarged-map");
  const figure = element("figure", map.result ? "map result" : "map");
  box.replaceChildren(figure);
  // A small map is magnified. A long list of tokens is shrunk, as far as it can still be read.
  const [width, height] = [box.clientWidth / rem() - 4, box.clientHeight / rem() - 0.2];
  const labelled = (axis) => (axis.labels ? axis.count * LABEL_HEIGHT * labelScale(map) : 0);
  const heading = AROUND_PLOT + (map.columns.labels ? labelWidth(map.columns.labels) : 0) + 1.6;
  const neededWidth =
    Math.max(labelled(map.columns), map.columns.count > 16 ? 50 : 3 * map.columns.count) +
    LONGEST_LABEL;
  const neededHeight = Math.max(labelled(map.rows), Math.min(24, 1.2 * map.rows.count)) + heading;
  const zoom = Math.max(0.68, Math.min(2, width / neededWidth, height / neededHeight));
  figure.style.zoom = zoom;
  drawMap(figure, map, Math.max(width / zoom, neededWidth), Math.max(height / zoom, neededHeight));
}
