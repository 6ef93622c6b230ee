// The page's buttons and shortcuts, and loading and saving.

import { drawShapes } from "./canvas.js";
import "./gestures.js";
import { drawScene, hasPicture, watch } from "./live.js";
import * as model from "./model.js";
import { explained, ignoreRepeatedClick, notify, refuse, remove } from "./notices.js";
import { ask, byId, redrawOnResize } from "./page.js";
import { drawPanel, focusField, wrongNumber } from "./panel.js";
import { problem } from "./shapes.js";

const CONFLICT = 409;
const HINTS = {
  target: [
    "Click on the floor under one end of the thing that people may look at.",
    "Click on the floor under its other end.",
    "Click on the floor in front of it, where a viewer would stand.",
  ],
  zone: ["Click the corners of a part of the floor. People are in it when their feet are."],
  mask: ["Click the corners of a poster, mirror or screen, round the whole of any figure in it."],
};

const { state } = model;
const storage = navigator.cookieEnabled ? localStorage : null; // a browser blocks both or neither
let savedText = "";
let storageKey = null; // under which this browser keeps the config's unsaved work

function hint() {
  const [{ draft }, shape] = [state, model.selected()];
  if (draft) return HINTS[draft.kind][draft.points.length] ?? HINTS[draft.kind][0];
  if (!shape) return "Add a shape, or click one to change it.";
  if (shape.at_camera) return "The camera sits on this screen, so it has no place in the picture.";
  if (shape.polygon) return "Drag it or a corner. A small dot adds a corner.";
  return `Drag it or an end.${shape.oneSided ? " The third dot marks its front." : ""}`;
}

function drawControls() {
  const { draft } = state;
  byId("hint").textContent = hint();
  byId("canvas").classList.toggle("drawing", draft !== null);
  byId("cancel").hidden = !draft;
  byId("finish").hidden = !model.canFinish();
  byId("finish").textContent = draft?.kind === "target" ? "It is seen from both sides" : "Done";
  byId("remove-corner").hidden = !model.canRemoveCorner();
  byId("settings").hidden = !model.selected();
  byId("undo").disabled = !model.canUndo();
  byId("redo").disabled = !model.canRedo();
  byId("save").disabled = !model.isChanged();
  byId("saved").textContent = model.isChanged() ? "Not saved" : savedText;
  byId("add-screen").disabled = !state.shapes;
  for (const button of document.querySelectorAll("[data-draw]")) {
    button.setAttribute("aria-pressed", button.dataset.draw === draft?.kind);
    button.disabled = !state.shapes || !hasPicture();
  }
}

function keepUnsavedWork() {
  const work = model.unsavedWork();
  if (work) storage?.setItem(storageKey, JSON.stringify(work));
  else storage?.removeItem(storageKey);
}

// The page stands still until the server answers, so that no edit falls between the two.
async function attempt(action) {
  const focused = document.activeElement;
  document.body.inert = true;
  try {
    refuse("");
    notify("");
    await action();
  } catch (error) {
    refuse(explained(error), error.status === CONFLICT || !state.shapes);
  }
  document.body.inert = false;
  if (!focused.matches("input")) focused.focus({ preventScroll: true });
}

async function open() {
  const { drawing, camera, file } = await ask("drawing");
  Object.assign(byId("camera"), { textContent: camera, title: file });
  [savedText, storageKey] = ["", `unsaved ${camera} ${file}`];
  model.load(drawing, model.unsavedWork() ?? JSON.parse(storage?.getItem(storageKey) ?? null));
  if (model.isChanged()) notify("your unsaved changes are laid over the file's shapes; Undo drops them");
}

async function send() {
  const { drawing, applied, warnings } = await ask("drawing", model.toSave());
  savedText = applied ? "Saved, and in use" : "Saved";
  model.load(drawing);
  if (warnings.length) refuse(`saved, but ${warnings.join("; ")}`);
}

function save() {
  if (document.activeElement.matches("input")) document.activeElement.blur();
  if (model.isDrawing()) return refuse("nothing was saved: first finish the shape, or cancel it");
  const wrong = problem(state.shapes) ?? wrongNumber();
  if (!wrong) return attempt(send);
  refuse(`nothing was saved: ${wrong.text}`);
  focusField(wrong.shape, wrong.field);
}

function confirmView() {
  if (model.isChanged()) refuse("save or undo your changes first, so that the shapes fit this view");
  else attempt(() => ask("confirm", {}));
}

function startDraft(kind) {
  model.startDraft(kind === state.draft?.kind ? null : kind);
  byId("canvas").focus({ preventScroll: true });
}

// A finger's shape is named through Settings: a keyboard that sprang up would hide the picture.
function nameNewShape(device) {
  ignoreRepeatedClick();
  if (device !== "finger" && !state.draft) focusField(model.selected());
}

function finish(event) {
  model.finishDraft();
  nameNewShape(event.pointerType === "touch" ? "finger" : "mouse");
}

function shortcut(event) {
  const [key, control] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  const isField = event.target.matches("input, select");
  const isText = isField && !event.target.matches("[type=checkbox], select");
  if (control && key === "s") return save;
  if (isField && key === "enter") return () => byId("canvas").focus({ preventScroll: true });
  if (isText) return null;
  if (control && (key === "y" || (key === "z" && event.shiftKey))) return model.redo;
  if (control && key === "z") return model.undo;
  if (key === "escape") return () => model.startDraft(null);
  if (key === "enter" && state.draft && !event.target.matches("button")) return finish;
  if (["delete", "backspace"].includes(key) && model.selected() && !isField) {
    return model.canRemoveCorner() ? model.removeCorner : () => remove(model.selected());
  }
  return null;
}

document.addEventListener("keydown", (event) => {
  const action = state.shapes && shortcut(event);
  if (!action) return;
  event.preventDefault();
  if (event.key.toLowerCase() === "z" || !event.repeat) {
    if (event.target.matches("[type=checkbox], select")) event.target.blur(); // so that it is redrawn
    action(event);
  }
});

const clicks = {
  save,
  finish,
  confirm: confirmView,
  undo: model.undo,
  redo: model.redo,
  reload: () => attempt(open),
  cancel: () => model.startDraft(null),
  settings() {
    focusField(model.selected());
    ignoreRepeatedClick();
  },
  "add-screen"() {
    model.addScreen();
    clicks.settings();
  },
  "remove-corner": model.removeCorner,
  "show-grid": drawScene,
  "show-cones": drawScene,
};
for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
for (const button of document.querySelectorAll("[data-draw]")) {
  button.addEventListener("click", () => startDraft(button.dataset.draw));
}
byId("canvas").addEventListener("drawn", (event) => nameNewShape(event.detail));
byId("stage").addEventListener("pictured", drawControls);
window.addEventListener("beforeunload", (event) => model.isChanged() && event.preventDefault());
redrawOnResize(byId("canvas"), () => [drawScene(), drawShapes()]);
state.listeners.push(drawShapes, drawPanel, drawControls, keepUnsavedWork);
drawControls();
attempt(open).then(watch);
