// One tensor as a heat map. Sizes are in rem.

const NUMBER_CELL = { width: 2.4, height: 1.0 }; // the least in which a number is written
const LARGEST_CELL = { width: 5.6, height: 3 };
const SMALLEST_CELL = 0.16;
const AROUND_PLOT = 4.8; // the caption above, and the scale and the remark below

/** A map of a few cells has room for larger labels. */
const labelScale = (map) => (map.rows.count <= 6 && map.columns.count <= 6 ? 1.3 : 1);

function rowLabelWidth(map) {
  if (map.rows.labels) return labelScale(map) * labelWidth(map.rows.labels) + 0.35;
  return map.rows.total > 1 && map.rows.count <= 16 ? 0.9 : 0;
}

/** The width that a map needs, and the most that it can use. */
function widthsOf(map) {
  const { count, labels } = map.columns;
  const left = rowLabelWidth(map);
  const isSmall = count <= 6 && map.rows.count <= 12;
  const least = Math.max(6, isSmall ? left + count * (NUMBER_CELL.width + 0.02) : 0);
  const widest =
    count <= 12
      ? count * LARGEST_CELL.width
      : map.main || labels
        ? 44
        : map.rows.count > 1
          ? 24
          : 16;
  return { least, most: Math.max(least, 8, left + widest) };
}

/** Choose the rows, the columns and the size of a cell for a box. Labels never overlap. */
function fitMap(map, width, height) {
  const [focusRow, focusColumn] = map.focus;
  const scale = labelScale(map);
  const left = rowLabelWidth(map);

  const columnLabel = map.columns.labels ? scale * labelWidth(map.columns.labels) + 0.06 : 0;
  const leastWidth = map.columns.labels
    ? Math.min(columnLabel, scale * LABEL_HEIGHT)
    : SMALLEST_CELL;
  const columns = stretchOf(map.columns, width - left, leastWidth, focusColumn);
  let cellWidth = Math.min(LARGEST_CELL.width, (width - left) / columns.count);
  const turned = columnLabel > cellWidth + 1e-6;
  const top = turned ? columnLabel + 0.3 : 1.15 * scale;

  const roomDown = height - AROUND_PLOT - top;
  const rows = stretchOf(
    map.rows,
    roomDown,
    map.rows.labels ? scale * LABEL_HEIGHT : SMALLEST_CELL,
    focusRow,
  );
  let cellHeight = Math.min(LARGEST_CELL.height, roomDown / rows.count);

  const numbered = cellWidth >= NUMBER_CELL.width && cellHeight >= NUMBER_CELL.height;
  if (!numbered) {
    cellHeight = Math.min(
      cellHeight,
      Math.max(1.5 * cellWidth, rows.count > 32 ? LABEL_HEIGHT : 1.5),
    );
    if (!turned) cellWidth = Math.min(cellWidth, Math.max(3 * cellHeight, 1.5, columnLabel));
  }
  return { rows, columns, cellWidth, cellHeight, left, top, turned, numbered };
}

/** Fill a figure with a map that fits in the given size. */
function drawMap(figure, map, width, height) {
  const fit = fitMap(map, width, height);
  const { rows, columns } = fit;
  const stored = unpack(map.values);
  const valueAt = (i, j) => stored[(rows.first + i) * map.columns.count + columns.first + j];
  const values = Array.from({ length: rows.count * columns.count }, (_, n) =>
    valueAt(Math.floor(n / columns.count), n % columns.count),
  );
  const scale = scaleOf(values, map);

  const cells = element("div", "cells", paint(values, columns.count, scale));
  if (fit.numbered) cells.append(writeNumbers(values, fit, scale));
  cells.append(...map.frames.flatMap((frame) => drawFrame(frame, fit)));
  cells.addEventListener("mouseleave", hideTooltip);
  cells.addEventListener("mousemove", (event) => {
    const box = cells.getBoundingClientRect();
    const within = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    const i = within((event.clientY - box.top) / box.height, rows.count);
    const j = within((event.clientX - box.left) / box.width, columns.count);
    showTooltip(event, describeCell(map, fit, i, j, valueAt(i, j)));
  });

  const worked = map.frames.find((frame) => frame.worked);
  const columnLabels = drawLabels(columns, "columns", worked?.columns[0], fit.numbered);
  columnLabels.classList.toggle("turned", fit.turned);
  const plot = element(
    "div",
    "plot",
    columnLabels,
    drawLabels(rows, "rows", worked?.rows[0], fit.numbered),
    cells,
  );
  plot.style.fontSize = `${labelScale(map)}rem`;
  plot.style.gridTemplateColumns = `${fit.left}rem ${fit.cellWidth * columns.count}rem`;
  plot.style.gridTemplateRows = `${fit.top}rem ${fit.cellHeight * rows.count}rem`;

  const shown = [...describeStretch(rows, "rows"), ...describeStretch(columns, "cols")];
  const remark = element("div", "shown", shown.join(", "));
  remark.title = `Shown: ${remark.textContent}`;
  const pieces = [
    caption(map.name, map.detail),
    plot,
    values.length > 1 ? drawScale(scale) : element("div", "scale"),
    remark,
  ];
  for (const piece of pieces)
    if (piece !== plot) piece.style.marginLeft = `${Math.min(fit.left, width / 8)}rem`;
  figure.replaceChildren(...pieces);
}

/** The colours for some values: zero is white, and the largest finite size is the strongest. */
function scaleOf(values, map) {
  const finite = values.filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), 0);
  const high = finite.reduce((a, b) => Math.max(a, b), 0);
  const specials = [...SPECIAL_COLOURS.keys()].filter((special) => values.includes(special));
  // Most attention weights are far below the largest, and would all look white on an even scale.
  const eased = (value) => (map.main && value > 0 ? Math.sqrt(value) : value);
  const colour = (value) => colourOf(eased(value), eased(Math.max(-low, high)), map.gradient);
  return { low, high, specials, colour };
}

/** A canvas with one pixel a value, which the style sheet stretches. */
function paint(values, width, scale) {
  const canvas = element("canvas");
  canvas.width = width;
  canvas.height = values.length / width;
  const image = new ImageData(canvas.width, canvas.height);
  values.forEach((value, n) => image.data.set([...scale.colour(value), 255], 4 * n));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function writeNumbers(values, fit, scale) {
  const texts = values.map((value) => formatNumber(value));
  const spans = texts.map((text, n) =>
    element("span", isDark(scale.colour(values[n])) ? "on-dark" : "", text),
  );
  const numbers = element("div", "numbers", ...spans);
  const longest = Math.max(...texts.map((text) => text.length));
  numbers.style.gridTemplateColumns = `repeat(${fit.columns.count}, 1fr)`;
  numbers.style.fontSize = `${Math.min(1.3, 0.72 * fit.cellHeight, (1.7 * fit.cellWidth) / Math.max(longest, 5.5))}rem`;
  return numbers;
}

/** A frame round the entry being worked out, or round those that it is made from. */
function drawFrame(frame, fit) {
  const clip = ([from, to], { start, count }) => [
    Math.max(0, from - start),
    Math.min(count, to - start),
  ];
  const [top, bottom] = clip(frame.rows, fit.rows);
  const [left, right] = clip(frame.columns, fit.columns);
  if (top >= bottom || left >= right) return [];
  const drawn = element("div", frame.worked ? "frame worked" : "frame");
  drawn.style.top = `${top * fit.cellHeight}rem`;
  drawn.style.left = `${left * fit.cellWidth}rem`;
  drawn.style.height = `${(bottom - top) * fit.cellHeight}rem`;
  drawn.style.width = `${(right - left) * fit.cellWidth}rem`;
  return [drawn];
}

function drawScale({ low, high, specials, colour }) {
  const legend = element("div", "scale");
  if (low < high) {
    const ramp = element("i");
    const stops = Array.from({ length: 21 }, (_, n) =>
      cssColour(colour(low * (1 - n / 20) + high * (n / 20))),
    );
    ramp.style.background = `linear-gradient(to right, ${stops.join(", ")})`;
    legend.append(
      element("span", "", formatNumber(low, 2)),
      ramp,
      element("span", "", formatNumber(high, 2)),
    );
  } else if (specials.length === 0) {
    legend.append("all 0");
  }
  for (const special of specials) {
    const swatch = element("span", "special", formatNumber(special));
    swatch.style.background = cssColour(colour(special));
    swatch.style.color = isDark(colour(special)) ? "white" : "inherit";
    legend.append(swatch);
  }
  return legend;
}

function describeCell(map, { rows, columns }, i, j, value) {
  const index = map.index.map(
    (at) => ({ row: rows.start + i, column: columns.start + j })[at] ?? at,
  );
  const tokens = [rows.labels?.[i], columns.labels?.[j]].filter((label) => label !== undefined);
  const place = index.length ? `[${index.join(", ")}]` : "";
  const entry = `${map.name}${place} = ${formatNumber(value, 6)}`;
  return tokens.length ? `${tokens.join(" → ")}\n${entry}` : entry;
}
