// The shapes being edited, and every change that can be made to them. Each change ends in
// `commit`, which makes it one step for Undo.

import { withinPicture } from "./page.js";
import { all, fromFile, merged, middle, newId, outline, same, toFile } from "./shapes.js";

const DEFAULTS = { target: { range_m: 8, zone: null }, zone: { staff: false }, mask: {} };
const FRONT_AWAY = 0.06; // of the picture: where a front starts, from its line

export const state = {
  shapes: null, // a list of each kind
  draft: null, // the kind and the points of a shape that is being drawn
  selectedId: null,
  corner: null, // which of the selected shape's `handles` is picked
  listeners: [],
};
let inFile = null; // the shapes that the file held, and its name for that version of them
let steps = [];
let undone = [];

const snapshot = () => JSON.stringify({ shapes: state.shapes, draft: state.draft });
const rounded = (value) => +value.toFixed(4);

export const selected = () =>
  (state.shapes && all(state.shapes).find((shape) => shape.id === state.selectedId)) ?? null;
export const isDrawing = () => state.draft?.points.length > 0;
export const isChanged = () =>
  inFile !== null && (isDrawing() || !same(toFile(state.shapes), toFile(inFile.shapes)));
export const canUndo = () => steps.length > 1;
export const canRedo = () => undone.length > 0;
export const canFinish = () => state.draft?.points.length >= (state.draft?.kind === "target" ? 2 : 3);
export const canRemoveCorner = () => state.corner !== null && selected()?.polygon?.length > 3;
export const handles = (shape) => [...outline(shape), ...(shape.oneSided ? [shape.front] : [])];
export const redraw = () => state.listeners.forEach((listener) => listener());

export const toSave = () => ({ ...toFile(state.shapes), version: inFile.version });
export const unsavedWork = () =>
  isChanged() ? { base: inFile.shapes, shapes: state.shapes, draft: state.draft } : null;

// Starts from the file's shapes. Any `unsavedWork` is laid over them, as a step to undo.
export function load(drawing, work = null) {
  const shapes = fromFile(drawing, work?.base);
  inFile = { shapes, version: drawing.version };
  Object.assign(state, { shapes: structuredClone(shapes), draft: null });
  [steps, undone] = [[snapshot()], []];
  if (work) Object.assign(state, { shapes: merged(work.base, work.shapes, shapes), draft: work.draft });
  commit();
}

export function commit() {
  if (snapshot() !== steps.at(-1)) {
    steps.push(snapshot());
    undone = [];
  }
  redraw();
}

// Takes back whatever has changed since the last commit.
export function revert() {
  Object.assign(state, JSON.parse(steps.at(-1)), { corner: null });
  redraw();
}

export function undo() {
  if (canUndo()) undone.push(steps.pop());
  revert();
}

export function redo() {
  if (canRedo()) steps.push(undone.pop());
  revert();
}

export function select(shape, corner = null) {
  Object.assign(state, { selectedId: shape?.id ?? null, corner });
  redraw();
}

function add(kind, fields) {
  const shapes = state.shapes[kind];
  let number = shapes.length + 1;
  while (shapes.some((shape) => shape.name === `${kind} ${number}`)) number++;
  const shape = { id: newId(), kind, name: `${kind} ${number}`, ...DEFAULTS[kind], ...fields };
  shapes.push(shape);
  Object.assign(state, { selectedId: shape.id, corner: null, draft: null });
  commit();
}

export const addScreen = () =>
  add("target", { at_camera: true, width_m: 1, offset_m: null, range_m: 4 });

// Once a shape is finished, or given up with nothing drawn, Undo passes over its draft.
function forgetDraftSteps(isPassedOver) {
  while (isPassedOver(JSON.parse(steps.at(-1)).draft)) steps.pop();
}

// With no kind, it only ends the present draft.
export function startDraft(kind) {
  forgetDraftSteps((draft) => draft?.points.length === 0);
  Object.assign(state, { draft: kind && { kind, points: [] }, selectedId: null, corner: null });
  commit();
}

export function addPoint(point) {
  const { kind, points } = state.draft;
  points.push(point.map(rounded));
  if (kind === "target" && points.length === 3) finishDraft();
  else commit();
}

export function finishDraft() {
  if (!canFinish()) return;
  const { kind, points } = state.draft;
  const [a, b, front = null] = points;
  forgetDraftSteps((draft) => draft !== null);
  if (kind === "target") add(kind, { ground: [a, b], front, oneSided: front !== null });
  else add(kind, { polygon: points, corners: points.map(() => null) });
}

// Returns the targets whose audience it was, which now have everyone.
export function remove(shape) {
  const freed = state.shapes.target.filter((target) => target.zone === shape.id);
  for (const target of freed) target.zone = null;
  state.shapes[shape.kind] = state.shapes[shape.kind].filter((other) => other !== shape);
  commit();
  return freed;
}

export function insertCorner(shape, index, point) {
  shape.polygon.splice(index, 0, point.map(rounded));
  shape.corners.splice(index, 0, null);
  state.corner = index;
}

export function removeCorner() {
  if (!canRemoveCorner()) return;
  for (const list of [selected().polygon, selected().corners]) list.splice(state.corner, 1);
  state.corner = null;
  commit();
}

// A function that moves the picked corner, or else the whole selected shape, by a shift from where
// it is now. It stays within the picture, and a number that does not move is left as it was typed.
export function mover() {
  const shape = selected();
  const whole = [...outline(shape), ...(shape.front ? [shape.front] : [])];
  const points = state.corner === null ? whole : [handles(shape)[state.corner]];
  const before = structuredClone(points);
  return (shift) => {
    for (const axis of [0, 1]) {
      const values = before.map((point) => point[axis]);
      const by = Math.min(1 - Math.max(...values), Math.max(-Math.min(...values), shift[axis]));
      values.forEach((value, k) => (points[k][axis] = rounded(by) ? rounded(value + by) : value));
    }
  };
}

// A target that has never had a front gets one on the side that is toward the camera.
export function setOneSided(target, oneSided) {
  const [a, b] = target.ground;
  const [x, y] = middle([a, b]);
  const step = (b[0] < a[0] ? -FRONT_AWAY : FRONT_AWAY) / Math.hypot(b[0] - a[0], b[1] - a[1]);
  target.front ??= withinPicture([x - (b[1] - a[1]) * step, y + (b[0] - a[0]) * step]).map(rounded);
  target.oneSided = oneSided;
}
