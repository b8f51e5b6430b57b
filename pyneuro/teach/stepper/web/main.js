// Keys and buttons change the position, and the page shows it.

const PHASE_NAMES = {
  forward: "Forward: values",
  backward: "Backward: gradients",
  optimizer: "Optimiser",
};

const KEYS = {
  ArrowRight: "nextLine",
  ArrowLeft: "previousLine",
  " ": "nextLine",
  ArrowDown: "nextStep",
  ArrowUp: "previousStep",
  PageDown: "nextLayer",
  PageUp: "previousLayer",
  "]": "nextPart",
  "[": "previousPart",
  Home: "first",
  End: "last",
  f: "forward",
  b: "backward",
  o: "optimizer",
  g: "otherPass",
  z: "enlarge",
  l: "overview",
  "?": "help",
};
const SHIFTED_KEYS = { ArrowDown: "nextLayer", ArrowUp: "previousLayer", " ": "previousLine" };

let position = null;

function go(next) {
  const isNewPicture = next.step !== position?.step || next.part !== position.part;
  position = next;
  if (isNewPicture) showStep();
  showWork(currentPart(), position.line);
  history.replaceState(null, "", fragmentOf(position));
}

const currentPart = () => trace.steps[position.step].parts[position.part];
const mainMap = () => currentPart().maps.find((map) => map.main) ?? currentPart().maps.at(-1);

function showStep() {
  const step = trace.steps[position.step];
  const choosePart = (part) => go(positionAt(position.step, part));
  hideTooltip();
  document.body.className = step.phase;
  const [first, last] = [trace.steps[0].number, trace.steps.at(-1).number];
  byId("counter").textContent = `Step ${step.number} of ${first}–${last}`;
  byId("layer").textContent = layerName(step.layer);
  byId("operation").textContent = step.title;
  byId("caller").textContent = step.caller;
  showFormula(currentPart().formula);
  showPhases(step.phase);
  showParts(step, choosePart);
  showGraph(position.step, chooseNodes);
  showTensors(step, position.part, choosePart);
  if (byId("enlarged").open) enlarge(mainMap());
}

function showPhases(current) {
  const present = Object.keys(PHASE_NAMES).filter((phase) =>
    trace.steps.some((step) => step.phase === phase),
  );
  const buttons = present.map((phase) =>
    button(PHASE_NAMES[phase], phase === current, () => act(phase)),
  );
  byId("phases").replaceChildren(...buttons);
}

function showParts(step, choosePart) {
  const bar = byId("parts");
  bar.hidden = byId("part-keys").hidden = step.parts.length === 1;
  byId("part-name").textContent = step.part_name;
  bar.replaceChildren(
    ...step.parts.map(({ name }, n) => button(name, n === position.part, () => choosePart(n))),
  );
  reveal(bar, bar.children[position.part]);
}

/** Go to a row of the graph, staying in the current pass if that pass reaches it. */
function chooseNodes(nodes) {
  const { phase } = trace.steps[position.step];
  const aReader = firstStep((step) => trace.nodes[step.node].inputs.includes(nodes[0]), position);
  const inAnyPass = firstStep((step) => nodes.includes(step.node), aReader);
  go(firstStep((step) => nodes.includes(step.node) && step.phase === phase, inAnyPass));
}

function act(action) {
  const dialog = byId({ help: "help", enlarge: "enlarged", overview: "overview" }[action]);
  if (dialog?.open) dialog.close();
  else if (action === "help") dialog.showModal();
  else if (action === "overview") showOverview();
  else if (action === "enlarge") enlarge(mainMap());
  else go(MOVES[action](position));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action =
    (event.shiftKey && SHIFTED_KEYS[event.key]) || KEYS[event.key] || KEYS[event.key.toLowerCase()];
  if (!action || (byId("help").open && action !== "help")) return;
  const isOverviewInFront = byId("overview").open && !byId("enlarged").open;
  if (action === "overview" ? !trace.overview : isOverviewInFront) return;
  event.preventDefault();
  act(action);
});
for (const control of document.querySelectorAll("[data-action]")) {
  control.addEventListener("click", () => act(control.dataset.action));
}
addEventListener("hashchange", () => go(positionIn(location.hash)));
addEventListener("resize", showStep);

byId("notes").append(...trace.notes.map((note) => element("li", "", note)));
byId("summarised").hidden = trace.notes.length === 0;
if (trace.outcome) {
  byId("outcome").append(drawRanking(trace.outcome));
  byId("outcome").hidden = false;
}
byId("overview-key").hidden = !trace.overview;
const startsAfresh = !location.hash;
go(positionIn(location.hash));
if (startsAfresh && trace.overview?.opens) showOverview();
