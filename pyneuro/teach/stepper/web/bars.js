// Bars: a ranking of terms or tokens, and the gradient's size by time step.

/** Labelled values, each on a bar as long as its share of the largest. */
function drawRanking({ title, detail, values, labels, gradient }) {
  const numbers = [...unpack(values)];
  const largest = Math.max(0, ...numbers.filter(Number.isFinite).map(Math.abs));
  const items = numbers.map((value, n) => {
    const item = element(
      "li",
      "",
      element("span", "label", labels[n]),
      element("span", "value", formatNumber(value)),
    );
    item.title = labels[n];
    item.style.setProperty("--share", `${Math.min(100, (100 * Math.abs(value)) / largest || 0)}%`);
    item.style.setProperty("--bar", cssColour(colourOf(value < 0 ? -1 : 1, 3, gradient)));
    return item;
  });
  return element("figure", "ranking", caption(title, detail), element("ol", "", ...items));
}

/** One bar a time step, on a scale of powers of ten. `parts[t]` is the part that shows time t. */
function drawChart({ title, detail, values, labels, parts }, part, choosePart) {
  const sizes = [...unpack(values)];
  const powers = sizes.map(Math.log10);
  const finite = powers.filter(Number.isFinite);
  const top = finite.length ? Math.ceil(Math.max(...finite)) : 0;
  const bottom = finite.length ? Math.ceil(Math.min(...finite)) - 1 : -1;

  const bars = sizes.map((size, t) => {
    const bar = element("div", "bar");
    const share =
      size === 0 ? 0 : Number.isFinite(size) ? (powers[t] - bottom) / (top - bottom) : 1;
    bar.style.setProperty("--share", `${100 * share}%`);
    if (!Number.isFinite(size))
      bar.style.setProperty("--bar", cssColour(SPECIAL_COLOURS.get(size)));
    bar.classList.toggle("reached", parts[t] <= part);
    bar.classList.toggle("current", parts[t] === part);
    bar.addEventListener("click", () => choosePart(parts[t]));
    bar.addEventListener("mouseleave", hideTooltip);
    bar.addEventListener("mousemove", (event) =>
      showTooltip(event, `${labels[t]}\n${formatNumber(size, 6)}`),
    );
    return bar;
  });

  const ticks = [top, bottom].map((power) =>
    element("span", "", formatNumber(Number(`1e${power}`))),
  );
  const axis = element("div", "labels columns");
  const frame = element(
    "div",
    "frame-of-bars",
    element("div", "ticks", ...ticks),
    element("div", "bars", ...bars),
    axis,
  );
  const figure = element("figure", "chart", caption(title, detail), frame);
  const label = () => labelBars(axis, labels, parts.indexOf(part));
  return { figure, label };
}

/** Label every bar if there is room, and else the current one and others evenly spaced from it. */
function labelBars(axis, labels, current) {
  const room = axis.clientWidth / rem() / labels.length;
  const needed = labelWidth(labels);
  const every = Math.ceil(Math.min(0.8 * needed, LABEL_HEIGHT) / room);
  axis.classList.toggle("turned", 0.8 * needed > every * room);
  const shown = (t) => ((t - current) % every === 0 ? labels[t] : "");
  axis.replaceChildren(
    ...labels.map((_, t) => element("span", t === current ? "marked" : "", shown(t))),
  );
}
