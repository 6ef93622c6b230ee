// Draws the floor's grid, the people and the shapes over the picture.

import { handles, selected, state } from "./model.js";
import { byId, crosshair, svgNode, toPixels } from "./page.js";
import { KINDS, middle, outline } from "./shapes.js";

const svg = byId("canvas");
const pixels = (point) => toPixels(svg, point);

// Where the mouse or the arrow keys would put a draft's next point.
export const cursor = { point: null, byKeys: false };

// The middle of each of a polygon's edges, where a corner can be added.
export const edgeMiddles = ({ polygon = [] }) =>
  polygon.map((point, k) => middle([point, polygon[(k + 1) % polygon.length]]));

const line = (points, kind, tag = "polyline") =>
  svgNode(tag, { class: kind, points: points.map(pixels).join(" ") });

function dot(point, kind) {
  const [cx, cy] = pixels(point);
  return svgNode("circle", { class: kind, cx, cy, r: kind === "insert" ? 4 : 6 });
}

function label(point, text, lower = 0) {
  const [x, y] = pixels(point);
  const anchor = x < 50 ? "start" : x > svg.clientWidth - 50 ? "end" : "middle";
  return svgNode("text", { x, y: Math.max(y + lower, 14), "text-anchor": anchor }, text);
}

function drawnHandles(shape) {
  const kindOf = (point, k) =>
    `handle${point === shape.front ? " front" : ""}${k === state.corner ? " picked" : ""}`;
  return [
    ...edgeMiddles(shape).map((point) => dot(point, "insert")),
    ...handles(shape).map((point, k) => dot(point, kindOf(point, k))),
  ];
}

function drawnShape(shape) {
  const [points, parts] = [outline(shape), []];
  const centre = middle(points);
  if (shape.ground) {
    const frontIsAbove = shape.oneSided && shape.front[1] < centre[1];
    if (shape.oneSided) parts.push(line(handles(shape), "side", "polygon"));
    parts.push(line(points, "edge"), line(points, "body"));
    parts.push(label(centre, shape.name ?? "", frontIsAbove ? 22 : -14));
  } else {
    parts.push(line(points, "body", "polygon"));
    parts.push(label(centre, (shape.name ?? "") + (shape.staff ? " (staff)" : ""), 4));
  }
  const marks = [shape.kind, shape.staff && "staff", shape.id === state.selectedId && "selected"];
  return svgNode("g", { class: marks.filter(Boolean).join(" ") }, ...parts);
}

function drawnDraft({ kind, points }) {
  const reach = cursor.point ? [...points, cursor.point] : points;
  const parts =
    kind === "target"
      ? [line(reach, "side", "polygon"), line(reach.slice(0, 2), "body")]
      : [line(reach, "body", "polygon")];
  if (cursor.byKeys) parts.push(crosshair(pixels(cursor.point)));
  return svgNode("g", { class: kind }, ...parts, ...points.map((point) => dot(point, "handle")));
}

// Those that have a place in the picture, from the top one down.
export const placedShapes = () =>
  KINDS.flatMap((kind) => state.shapes[kind].filter((shape) => !shape.at_camera).reverse());

export function drawShapes() {
  if (!state.shapes) return;
  const parts = placedShapes().reverse().map(drawnShape);
  if (state.draft) parts.push(drawnDraft(state.draft));
  else if (selected()) parts.push(...drawnHandles(selected()));
  byId("shapes").replaceChildren(...parts);
}

export function drawGrid(lines) {
  byId("grid").replaceChildren(...lines.map((points) => line(points, "")));
}

export function drawPeople(people, size) {
  const scaled = ([x, y]) => [x / size[0], y / size[1]];
  const parts = people.map(({ box: [x, y, w, h], cone, looking }) => {
    const corners = [[x, y], [x + w, y], [x + w, y + h], [x, y + h]].map(scaled);
    const marks = [line(corners, "box", "polygon"), line(cone.map(scaled), "cone", "polygon")];
    if (looking) marks.push(label(scaled([x + w / 2, y + h]), `→ ${looking}`, 14));
    return svgNode("g", { class: looking ? "looking" : "" }, ...marks);
  });
  byId("people").replaceChildren(...parts);
}
