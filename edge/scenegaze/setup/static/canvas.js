// Draws over the picture, and turns the pointer's moves into shapes.

import { KINDS, add, commit, middle, outline, redraw, select, state, tidy } from "./model.js";

const SNAP_PX = 10;
const svg = document.getElementById("canvas");
const grips = new WeakMap(); // for each element that can be dragged, what a press on it does
let drag = null;
let hover = null;

const pixels = ([x, y]) => [x * svg.clientWidth, y * svg.clientHeight];
const near = (a, b) => Math.hypot(...pixels([a[0] - b[0], a[1] - b[1]])) < SNAP_PX;

function fraction(event) {
  const box = svg.getBoundingClientRect();
  return tidy([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
}

function node(tag, attributes, ...children) {
  const made = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const line = (points, kind, tag = "polyline") =>
  node(tag, { class: kind, points: points.map(pixels).join(" ") });

function dot(point, kind) {
  const [cx, cy] = pixels(point);
  return node("circle", { class: kind, cx, cy, r: kind === "insert" ? 4 : 6 });
}

function label(point, text, lower = 0) {
  const [x, y] = pixels(point);
  const anchor = x < 50 ? "start" : x > svg.clientWidth - 50 ? "end" : "middle";
  return node("text", { x, y: Math.max(y + lower, 14), "text-anchor": anchor }, text);
}

function grip(element, press) {
  grips.set(element, press);
  return element;
}

// A press that drags these points together, and keeps them all within the picture.
function moving(points) {
  return (start) => {
    const before = points.map((point) => [...point]);
    return (now) => {
      const shift = [0, 1].map((axis) => {
        const values = before.map((point) => point[axis]);
        const wanted = now[axis] - start[axis];
        return Math.min(1 - Math.max(...values), Math.max(-Math.min(...values), wanted));
      });
      before.forEach(([x, y], k) => points[k].splice(0, 2, ...tidy([x + shift[0], y + shift[1]])));
    };
  };
}

function handles(shape) {
  const points = outline(shape);
  const made = (shape.polygon ?? []).map((point, k) => {
    const between = tidy(middle([point, points[(k + 1) % points.length]]));
    return grip(dot(between, "insert"), (start) => {
      points.splice(k + 1, 0, between);
      return moving([between])(start);
    });
  });
  for (const point of [...points, ...(shape.front ? [shape.front] : [])]) {
    made.push(grip(dot(point, point === shape.front ? "handle front" : "handle"), moving([point])));
  }
  return made;
}

function drawn(shape, kind) {
  const points = outline(shape);
  const centre = middle(points);
  const press = (start) => {
    const wasSelected = shape === state.selected;
    select(shape);
    const move = moving(shape.front ? [...points, shape.front] : points)(start);
    let moves = wasSelected; // a click that only selects must not nudge
    return (now) => (moves ||= !near(start, now)) && move(now);
  };
  const parts = [];
  if (kind === "target") {
    if (shape.front) parts.push(line([...points, shape.front], "side", "polygon"));
    parts.push(line(points, "edge"), line(points, "body"), grip(line(points, "reach"), press));
    parts.push(label(centre, shape.name, shape.front?.[1] < centre[1] ? 22 : -14));
  } else {
    parts.push(grip(line(points, "body", "polygon"), press));
    parts.push(label(centre, (shape.name ?? "") + (shape.staff ? " (staff)" : ""), 4));
  }
  const marks = [kind, shape.staff ? "staff" : "", shape === state.selected ? "selected" : ""];
  return node("g", { class: marks.join(" ") }, ...parts);
}

function drawnDraft({ kind, points }) {
  const all = hover ? [...points, hover] : points;
  const parts =
    kind === "target"
      ? [line(all, "side", "polygon"), line(all.slice(0, 2), "body")]
      : [line(all, "body", "polygon")];
  return node("g", { class: kind }, ...parts, ...points.map((point) => dot(point, "handle")));
}

export function drawShapes() {
  const { drawing, selected, draft } = state;
  if (!drawing) return;
  const all = [...KINDS].reverse().flatMap((kind) => drawing[kind].map((s) => drawn(s, kind)));
  if (draft) all.push(drawnDraft(draft));
  else if (selected) all.push(...handles(selected));
  svg.classList.toggle("drawing", draft !== null);
  document.getElementById("shapes").replaceChildren(...all);
}

export function drawGrid(lines) {
  document.getElementById("grid").replaceChildren(...lines.map((points) => line(points, "")));
}

export function drawPeople(people, size) {
  const scaled = ([x, y]) => [x / size[0], y / size[1]];
  const parts = people.map(({ box: [x, y, w, h], cone, looking }) => {
    const corners = [[x, y], [x + w, y], [x + w, y + h], [x, y + h]].map(scaled);
    const marks = [line(corners, "box", "polygon"), line(cone.map(scaled), "cone", "polygon")];
    if (looking) marks.push(label(scaled([x + w / 2, y + h]), `→ ${looking}`, 14));
    return node("g", { class: looking ? "looking" : "" }, ...marks);
  });
  document.getElementById("people").replaceChildren(...parts);
}

export const canFinish = ({ kind, points }) => points.length >= (kind === "target" ? 2 : 3);

export function finish() {
  if (!state.draft || !canFinish(state.draft)) return;
  const { kind, points } = state.draft;
  const [a, b, front = null] = points;
  add(kind, kind === "target" ? { ground: [a, b], front } : { polygon: points });
  svg.dispatchEvent(new Event("drawn"));
}

function place(point) {
  const { kind, points } = state.draft;
  if (points.length && (near(point, points[0]) || near(point, points.at(-1)))) return finish();
  points.push(point);
  if (kind === "target" && points.length === 3) finish();
  else redraw();
}

svg.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !state.drawing) return;
  event.preventDefault(); // or the press would take the focus from a new shape's name
  const [point, press] = [fraction(event), grips.get(event.target)];
  document.activeElement.blur();
  if (state.draft) {
    place(point);
  } else if (press) {
    drag = press(point);
    svg.setPointerCapture(event.pointerId);
  } else {
    select(null);
  }
});

svg.addEventListener("pointermove", (event) => {
  hover = event.pointerType === "touch" ? null : fraction(event);
  drag?.(fraction(event));
  if (drag || state.draft) drawShapes();
});

for (const name of ["pointerup", "pointercancel"]) {
  svg.addEventListener(name, (event) => {
    const { kind, points } = state.draft ?? {};
    // A target's line may be dragged as well as clicked.
    if (kind === "target" && points.length === 1 && name === "pointerup") place(fraction(event));
    if (drag) commit();
    drag = null;
  });
}

svg.addEventListener("contextmenu", (event) => {
  const polygon = state.selected?.polygon;
  const corner = polygon?.length > 3 ? polygon.findIndex((p) => near(p, fraction(event))) : -1;
  if (corner < 0) return;
  event.preventDefault();
  polygon.splice(corner, 1);
  commit();
});
