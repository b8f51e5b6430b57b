// The two axes of a heat map: how much of each fits, and the labels along it.

const LABEL_HEIGHT = 0.82; // rem: the least room in which a label can be read
const LETTER_WIDTH = 0.48;
const LONGEST_LABEL = 4.8;

/** The width in rem of the longest label. Japanese letters take two places. */
function labelWidth(labels) {
  const places = (label) => [...label].reduce((sum, c) => sum + (c >= "\u2e80" ? 1.7 : 1), 0);
  return Math.min(LONGEST_LABEL, LETTER_WIDTH * Math.max(1, ...labels.map(places)));
}

/**
 * The stretch of an axis that fits in `room`, if each entry needs `least`. It keeps `focus` in view.
 * `first` counts from the start of the stored entries, and `start` from the start of the tensor.
 */
function stretchOf(axis, room, least, focus) {
  const count = Math.max(1, Math.min(axis.count, Math.floor(room / least + 1e-6)));
  const wanted = focus - axis.start - Math.floor(count / 2);
  const first = Math.max(0, Math.min(axis.count - count, wanted));
  const labels = axis.labels && axis.labels.slice(first, first + count);
  return { first, count, start: axis.start + first, total: axis.total, labels };
}

/** The labels beside a stretch: its tokens, or else its positions if each has room for one. */
function drawLabels(stretch, side, marked, withPositions) {
  const positions = () =>
    Array.from({ length: stretch.count }, (_, i) => String(stretch.start + i));
  const texts = stretch.labels ?? (withPositions && stretch.total > 1 ? positions() : []);
  const spans = texts.map((text, i) =>
    element("span", stretch.start + i === marked ? "marked" : "", text),
  );
  return element("div", `labels ${side} ${stretch.labels ? "tokens" : "positions"}`, ...spans);
}

/** Says which part of an axis is shown, unless all of it is. */
function describeStretch(stretch, name) {
  if (stretch.count === stretch.total) return [];
  return [`${name} ${stretch.start}–${stretch.start + stretch.count - 1}`];
}
