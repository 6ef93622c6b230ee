// Joins the page to its server: the live picture, saving, and what the user is told.

import { canFinish, drawGrid, drawPeople, drawShapes, finish } from "./canvas.js";
import * as model from "./model.js";
import { askForName, drawPanel } from "./panel.js";

const FRAME_MS = 125;
const RETRY_MS = 1000;
const TROUBLES = {
  moved: "The camera has moved. Put it back; or move the shapes to fit, save, and confirm the view.",
  geometry: "The picture does not fit the bundle, so looks are not judged; scenegaze doctor says why.",
  grey: "The picture is grey or dark, so looks are not judged.",
};
const HINTS = {
  target: [
    "Click on the floor under one end of the thing that people may look at.",
    "Click on the floor under its other end.",
    "Click on the floor in front of it, where a viewer would stand.",
  ],
  zone: ["Click the corners of a part of the floor. People are in it when their feet are."],
  mask: ["Click the corners of a poster, mirror or screen, round the whole of any figure in it."],
  polygon: "Drag it or a corner. A small dot adds a corner, and a right click removes one.",
};

const { state } = model;
const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
let picture = null;
let grid = { lines: [] };
let savedText = "";

async function ask(name, body) {
  const gone = "setup has ended, or its tunnel has; start it again, and open its new address";
  const response = await fetch(name, { method: body ? "POST" : "GET", body }).catch(() => null);
  const answer = (await response?.json().catch(() => null)) ?? { error: gone };
  if (answer.error) throw Object.assign(new Error(answer.error), { status: response?.status });
  return answer;
}

function banner(id, text, offersButton = false) {
  const [words, button] = byId(id).children;
  byId(id).hidden = !text;
  words.textContent = text && text[0] !== "/" ? text.replace(/^[a-z]+ /, capital) : text;
  button.hidden = !offersButton;
}
const capital = (word) => word[0].toUpperCase() + word.slice(1);

function hint() {
  const { draft, selected } = state;
  if (draft) return HINTS[draft.kind][draft.points.length] ?? HINTS[draft.kind][0];
  if (selected?.polygon) return HINTS.polygon;
  if (selected) return `Drag it or an end.${selected.front ? " The third dot marks its front." : ""}`;
  return "Add a shape, or click one to change it.";
}

function drawControls() {
  const { draft } = state;
  byId("hint").textContent = hint();
  byId("cancel").hidden = !draft;
  byId("finish").hidden = !draft || !canFinish(draft);
  byId("finish").textContent = draft?.kind === "target" ? "It is seen from both sides" : "Done";
  byId("undo").disabled = !model.canUndo();
  byId("save").disabled = !model.isChanged();
  byId("saved").textContent = model.isChanged() ? "Not saved" : savedText;
  for (const button of document.querySelectorAll("[data-draw]")) {
    button.setAttribute("aria-pressed", button.dataset.draw === draft?.kind);
    button.disabled = !state.drawing || !picture;
  }
}

function drawScene() {
  drawGrid(byId("show-grid").checked ? grid.lines : []);
  drawShapes();
  drawGaze();
}

function drawGaze() {
  if (picture) drawPeople(byId("show-cones").checked ? picture.people : [], picture.size);
}

function describeCalibration({ camera, trained }) {
  const [up, down, wide] = [camera.height_m, camera.tilt_deg, camera.hfov_deg];
  byId("calibration").textContent =
    `Squares are ${grid.step_m} m. The camera is ${up.toFixed(1)} m up, looks down by ` +
    `${down.toFixed(0)}° and sees ${wide.toFixed(0)}° across. ` +
    (trained ? "" : "With no bundle yet, that is a guess, and cones show only where people walk.");
}

async function refresh() {
  const [last, next] = [picture, await ask("picture")];
  const geometry = (of) => JSON.stringify([of?.camera, of?.size, of?.trained]);
  if (geometry(next) !== geometry(last)) {
    grid = await ask("grid");
    picture = next;
    byId("stage").style.setProperty("--shape", next.size[0] / next.size[1]);
    describeCalibration(next);
    drawScene();
    drawControls();
  }
  picture = next;
  Object.assign(byId("picture"), { src: `data:image/jpeg;base64,${next.jpeg}`, hidden: false });
  drawGaze();
  const text = next.daemon ? "Live from the daemon" : "Preview: nothing is counted";
  Object.assign(byId("state"), { textContent: text, className: next.daemon ? "live" : "" });
  banner("trouble", TROUBLES[next.state] ?? "", next.daemon && next.state === "moved");
}

async function watch() {
  for (;;) {
    const due = sleep(FRAME_MS);
    try {
      if (!picture || !(byId("pause").checked || document.hidden)) await refresh();
    } catch (error) {
      Object.assign(byId("state"), { textContent: "No picture", className: "" });
      banner("trouble", error.message);
      await sleep(RETRY_MS);
    }
    await due;
  }
}

// The page stands still until the server answers, so that no edit falls between the two.
const attempt = (action) => async () => {
  document.activeElement.blur();
  document.body.inert = true;
  try {
    banner("refusal", "");
    await action();
  } catch (error) {
    banner("refusal", error.message, error.status === 409 || !state.drawing);
  }
  document.body.inert = false;
};

const open = attempt(async () => {
  const { drawing, camera, file } = await ask("drawing");
  Object.assign(byId("camera"), { textContent: camera, title: file });
  savedText = "";
  model.load(drawing);
});

const save = attempt(async () => {
  const { drawing, applied, warnings } = await ask("drawing", model.text());
  savedText = applied ? "Saved, and in use" : "Saved";
  model.load(drawing);
  if (warnings.length) banner("refusal", `saved, but ${warnings.join("; ")}`);
});

function draft(kind) {
  state.draft = kind && kind !== state.draft?.kind ? { kind, points: [] } : null;
  model.select(null);
}

document.addEventListener("keydown", (event) => {
  const [typing, control] = [event.target.matches("input, select"), event.ctrlKey || event.metaKey];
  let action = null;
  if (control && event.key === "s") action = save;
  else if (typing) action = event.key === "Enter" && (() => event.target.blur());
  else if (control && event.key === "z") action = model.undo;
  else if (event.key === "Escape") action = () => draft(null);
  else if (event.key === "Enter" && state.draft) action = finish;
  else if (["Delete", "Backspace"].includes(event.key) && state.selected) {
    action = () => model.remove(state.selected);
  }
  if (action && state.drawing) {
    event.preventDefault();
    action();
  }
});

const clicks = {
  save,
  finish,
  reload: open,
  undo: model.undo,
  cancel: () => draft(null),
  confirm: attempt(() => ask("confirm", "{}")),
  "show-grid": drawScene,
  "show-cones": drawScene,
};
for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
for (const button of document.querySelectorAll("[data-draw]")) {
  button.addEventListener("click", () => draft(button.dataset.draw));
}
byId("canvas").addEventListener("drawn", askForName);
window.addEventListener("beforeunload", (event) => model.isChanged() && event.preventDefault());
new ResizeObserver(drawScene).observe(byId("stage"));
state.listeners.push(drawShapes, drawPanel, drawControls);
drawControls();
open().then(watch);
