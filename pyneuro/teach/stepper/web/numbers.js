// The trace's numbers: unpacking them, writing them and colouring them. None is worked out here.

const trace = JSON.parse(byId("trace").textContent);

// Many maps have the same labels, so the file holds each list once.
for (const map of trace.steps.flatMap((step) => step.parts).flatMap((part) => part.maps)) {
  for (const axis of [map.rows, map.columns]) axis.labels = trace.labels[axis.labels] ?? null;
}

/** The entries of one of the trace's arrays, row after row. */
function unpack(id) {
  const { type, base64 } = trace.arrays[id];
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new { float32: Float32Array, float64: Float64Array }[type](bytes.buffer);
}

/** A number to a few significant digits. Whole numbers, such as ids, are written in full. */
function formatNumber(value, digits = 3) {
  if (Number.isNaN(value)) return "NaN";
  const size = Math.abs(value);
  const rounded = +size.toPrecision(digits); // so that 0.0009999 is written as 0.001 is
  let text;
  if (size === Infinity) text = "∞";
  else if (Number.isInteger(size) && size < 10 ** (digits + 3)) text = String(size);
  else if (rounded >= 0.001 && size < 10 ** (digits + 2)) text = String(rounded);
  else
    text = size
      .toExponential(Math.max(1, digits - 2))
      .replace(/\.0+e/, "e")
      .replace("+", "");
  return (value < 0 ? `-${text}` : text).replaceAll("-", "−");
}

// Each ramp runs from zero to the largest size. The pairs stay apart for colour-blind readers.
const WHITE = [255, 255, 255];
const RAMPS = {
  value: {
    above: [WHITE, [126, 176, 224], [13, 71, 150]],
    below: [WHITE, [240, 150, 135], [165, 21, 36]],
  },
  gradient: {
    above: [WHITE, [250, 176, 92], [166, 66, 0]],
    below: [WHITE, [178, 165, 214], [78, 36, 135]],
  },
};
const SPECIAL_COLOURS = new Map([
  [NaN, [0, 0, 0]],
  [Infinity, [0, 121, 92]],
  [-Infinity, [178, 184, 194]],
]);

/** The colour of a value, as [red, green, blue], when `limit` gets the strongest colour. */
function colourOf(value, limit, isGradient) {
  if (!Number.isFinite(value)) return SPECIAL_COLOURS.get(value);
  const ramp = RAMPS[isGradient ? "gradient" : "value"][value < 0 ? "below" : "above"];
  const place = limit > 0 ? 2 * Math.min(1, Math.abs(value) / limit) : 0;
  const stop = Math.min(1, Math.floor(place));
  return ramp[stop].map((from, i) =>
    Math.round(from + (ramp[stop + 1][i] - from) * (place - stop)),
  );
}

const cssColour = (colour) => `rgb(${colour.join(" ")})`;
const isDark = ([red, green, blue]) => 0.3 * red + 0.59 * green + 0.11 * blue < 128;
