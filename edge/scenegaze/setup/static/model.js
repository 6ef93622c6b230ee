// The shapes being edited. Points are fractions of the picture, as in the config.

export const KINDS = ["target", "zone", "mask"];
const DEFAULTS = { target: { range_m: 8, zone: null }, zone: { staff: false }, mask: {} };

export const state = {
  drawing: null, // as the server gave it: a version, and a list of each kind
  selected: null,
  draft: null, // the kind and the points of a shape that is being drawn
  listeners: [],
};
let saved = "";
let history = [];

export const text = () => JSON.stringify(state.drawing);
export const isChanged = () => state.drawing !== null && text() !== saved;
export const canUndo = () => history.length > 1;
export const kindOf = (shape) => KINDS.find((kind) => state.drawing[kind].includes(shape));
export const outline = (shape) => shape.ground ?? shape.polygon;
export const tidy = (point) => point.map((v) => +Math.min(1, Math.max(0, v)).toFixed(4));
export const middle = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

export const redraw = () => state.listeners.forEach((listener) => listener());

export function load(drawing) {
  Object.assign(state, { drawing, selected: null, draft: null });
  history = [(saved = text())];
  redraw();
}

// Ends one step that Undo can take back.
export function commit() {
  if (text() !== history.at(-1)) history.push(text());
  redraw();
}

export function undo() {
  if (canUndo()) history.pop();
  Object.assign(state, { drawing: JSON.parse(history.at(-1)), selected: null, draft: null });
  redraw();
}

export function select(shape) {
  state.selected = shape;
  redraw();
}

export function add(kind, fields) {
  const shapes = state.drawing[kind];
  let number = shapes.length + 1;
  while (shapes.some((shape) => shape.name === `${kind} ${number}`)) number++;
  shapes.push({ name: `${kind} ${number}`, ...DEFAULTS[kind], ...fields });
  Object.assign(state, { selected: shapes.at(-1), draft: null });
  commit();
}

// Targets name their zone, so they follow when it is renamed, and are freed when it goes.
function relink(zone, name) {
  if (kindOf(zone) !== "zone") return;
  if (state.drawing.zone.some((other) => other !== zone && other.name === zone.name)) return;
  for (const target of state.drawing.target) if (target.zone === zone.name) target.zone = name;
}

export function rename(shape, name) {
  if (!name && kindOf(shape) === "zone") return; // a target's null means everyone, not this zone
  relink(shape, name);
  shape.name = name;
}

export function setStaff(zone, staff) {
  if (staff) relink(zone, null);
  zone.staff = staff;
}

export function remove(shape) {
  relink(shape, null);
  const shapes = state.drawing[kindOf(shape)];
  shapes.splice(shapes.indexOf(shape), 1);
  state.selected = null;
  commit();
}

// A point beside the target's line, on the side that is toward the camera.
export function defaultFront({ ground: [a, b] }) {
  const [x, y] = middle([a, b]);
  const step = (b[0] < a[0] ? -0.06 : 0.06) / Math.hypot(b[0] - a[0], b[1] - a[1]);
  return tidy([x - (b[1] - a[1]) * step, y + (b[0] - a[0]) * step]);
}
