// Where the reader is: a step, a part of it (a head, a time step, …) and a line. All count from 0.

const lastStep = trace.steps.length - 1;
const lastPart = (step) => trace.steps[step].parts.length - 1;
const lastLine = (step, part) => Math.max(0, trace.steps[step].parts[part].lines.length - 1);

/** The nearest position that exists. */
function positionAt(step, part = 0, line = 0) {
  const within = (value, last) => Math.max(0, Math.min(last, Math.floor(value) || 0));
  step = within(step, lastStep);
  part = within(part, lastPart(step));
  return { step, part, line: within(line, lastLine(step, part)) };
}

/** The address has the step's number in the trace. Parts and lines count from 1, as on the page. */
const fragmentOf = ({ step, part, line }) =>
  `#step=${trace.steps[step].number}&part=${part + 1}&line=${line + 1}`;

function positionIn(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const [wanted, part, line] = ["step", "part", "line"].map((name) => Number(fields.get(name)));
  const earlier = trace.steps.filter(({ number }) => number < wanted); // a filter leaves gaps
  return positionAt(earlier.length, part - 1, line - 1);
}

/** Steps are in one layer if they are in one pass and one section of the graph. */
function sameLayer(a, b) {
  const key = ({ phase, node }) => `${phase} ${trace.nodes[node].section}`;
  return key(trace.steps[a]) === key(trace.steps[b]);
}

function startOfLayer(step) {
  while (step > 0 && sameLayer(step - 1, step)) step -= 1;
  return step;
}

/** The first step that passes a test, or `fallback` if none does. */
function firstStep(test, fallback) {
  const step = trace.steps.findIndex(test);
  return step < 0 ? fallback : positionAt(step);
}

const startOfPhase = (phase) => (here) => firstStep((step) => step.phase === phase, here);

/** Each move takes a position and gives the next. */
const MOVES = {
  nextLine(here) {
    const { step, part, line } = here;
    if (line < lastLine(step, part)) return positionAt(step, part, line + 1);
    if (part < lastPart(step)) return positionAt(step, part + 1);
    return step < lastStep ? positionAt(step + 1) : here;
  },
  previousLine(here) {
    const { step, part, line } = here;
    if (line > 0) return positionAt(step, part, line - 1);
    if (part > 0) return positionAt(step, part - 1, Infinity);
    return step > 0 ? positionAt(step - 1, Infinity, Infinity) : here;
  },
  nextPart: ({ step, part }) => positionAt(step, part + 1),
  previousPart: ({ step, part }) => positionAt(step, part - 1),
  nextStep: (here) => (here.step < lastStep ? positionAt(here.step + 1) : here),
  previousStep: ({ step }) => positionAt(step - 1),
  nextLayer: (here) =>
    firstStep((_, step) => step > here.step && !sameLayer(step, here.step), here),
  previousLayer: ({ step }) => positionAt(startOfLayer(Math.max(0, step - 1))),
  first: () => positionAt(0),
  last: () => positionAt(lastStep),
  forward: startOfPhase("forward"),
  backward: startOfPhase("backward"),
  optimizer: startOfPhase("optimizer"),
  otherPass(here) {
    const { node, phase } = trace.steps[here.step];
    return firstStep((step) => step.node === node && step.phase !== phase, here);
  },
};
