// A whole Transformer on one screen: each layer's attention and guesses, and why one token won.

function showOverview() {
  if (!byId("layers").hasChildNodes()) drawOverview(trace.overview);
  byId("overview").showModal();
}

function drawOverview({ token, rows, numbers, terms, head }) {
  const shareOf = (row) => (row.share === null ? null : unpack(row.share)[0]);
  const largest = Math.max(...rows.map((row) => Math.abs(shareOf(row))));
  for (const row of rows) {
    const cells = [
      row.attention.map((step) => drawHeads(row.name, step, row.attention.length > 1)),
      row.guesses ? [drawGuesses(row.guesses, row.chosen)] : [],
      row.share === null ? [] : [drawShare(shareOf(row), largest)],
    ].map((contents) => element("td", "", ...contents));
    byId("layers").append(element("tr", "", element("th", "", row.name), ...cells));
  }

  const [probability, logit, logSum, lead] = [...unpack(numbers)].map((n) => formatNumber(n, 5));
  for (const place of document.querySelectorAll(".chosen-token")) place.textContent = token;
  byId("why-softmax").textContent =
    `p = exp(z) / Σ exp(each logit)\n  = exp(${logit})\n    / exp(${logSum})\n  = ${probability}`;
  byId("why-lead").textContent = lead;
  byId("why-terms").append(drawRanking(terms));
  byId("why-steps").hidden = head === null;
  byId("why-steps").addEventListener("click", () => {
    byId("overview").close();
    go(positionAt(head));
  });
}

/** A small picture of each head's weights. A click shows it large, with its tokens. */
function drawHeads(layer, step, isNamed) {
  const kind = trace.steps[step].layer.includes("cross") ? "source" : "self";
  const pictures = trace.steps[step].parts.map((part, n) => {
    const map = part.maps.find((each) => each.main);
    if ([map.rows, map.columns].some(({ count, total }) => count < total)) {
      byId("windowed").hidden = false;
    }
    const values = [...unpack(map.values)];
    const canvas = paint(values, map.columns.count, scaleOf(values, map));
    const picture = button(canvas, false, () => {
      go(positionAt(step, n));
      enlarge(map);
    });
    picture.title = `${layer}, ${part.name}`;
    picture.setAttribute("aria-label", picture.title);
    return picture;
  });
  return element("div", "heads", ...pictures, isNamed ? element("small", "", kind) : "");
}

function drawGuesses({ labels, values }, chosen) {
  const guesses = [...unpack(values)].map((probability, n) => {
    const text = [element("b", "", labels[n]), element("small", "", formatNumber(probability, 2))];
    const guess = element("li", n === chosen ? "chosen" : "", ...text);
    guess.title = labels[n];
    guess.style.setProperty("--share", `${100 * probability}%`);
    return guess;
  });
  return element("ol", "guesses", ...guesses);
}

function drawShare(share, largest) {
  const bar = element("div", "share", (share < 0 ? "−" : "+") + Math.abs(share).toFixed(2));
  bar.style.setProperty("--share", `${(100 * Math.abs(share)) / largest || 0}%`);
  bar.style.setProperty("--bar", cssColour(colourOf(Math.sign(share), 3, false)));
  return bar;
}
