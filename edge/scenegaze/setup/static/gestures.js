// Turns the mouse, fingers and keys on the picture into changes of the shapes.
//
// A press alone changes nothing. A tap acts only once the browser calls it a click, which a pinch
// or a scroll never is; and a drag is taken back if a second finger joins it.

import { cursor, drawShapes, edgeMiddles, placedShapes } from "./canvas.js";
import * as model from "./model.js";
import { apartPx, arrowStep, byId, pointOf, toPixels, withinPicture } from "./page.js";

const REACH_PX = { mouse: 10, finger: 22 }; // how near to a thing counts as on it
const SLIP_PX = { mouse: 3, finger: 8 }; // a press that moves by less is a tap

const { state } = model;
const svg = byId("canvas");
let press = null; // where and by what the picture was pressed, what is held, and any drag of it

const deviceOf = (event) => (event.pointerType === "mouse" ? "mouse" : "finger");

function nearest(points, point, reachPx) {
  const apart = points.map((other) => apartPx(svg, other, point));
  const least = Math.min(...apart);
  return least < reachPx ? apart.indexOf(least) : null;
}

function covers(shape, point, reachPx) {
  const corners = (shape.ground ?? shape.polygon).map((corner) => toPixels(svg, corner));
  const path = new Path2D(`M${corners.join("L")}Z`);
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  Object.assign(context, { lineWidth: (2 * reachPx) / visualViewport.scale, lineJoin: "round" });
  return context[shape.ground ? "isPointInStroke" : "isPointInPath"](path, ...toPixels(svg, point));
}

// The shape at a point, with its `corner` or its `edge`'s middle if one is there; or null.
function thingAt(point, device) {
  const [shape, reachPx] = [model.selected(), REACH_PX[device]];
  if (shape) {
    const corners = model.handles(shape);
    const k = nearest([...corners, ...edgeMiddles(shape)], point, reachPx);
    if (k !== null) return k < corners.length ? { shape, corner: k } : { shape, edge: k - corners.length };
  }
  const top = placedShapes().find((other) => covers(other, point, reachPx));
  return top ? { shape: top } : null;
}

function pick({ shape, corner, edge }) {
  model.select(shape, corner);
  if (edge !== undefined) model.insertCorner(shape, edge + 1, edgeMiddles(shape)[edge]);
}

function place(point, device) {
  const { kind, points } = state.draft;
  const closes = kind !== "target" && model.canFinish();
  const ends = points.length ? [points[0], points.at(-1)] : [];
  const onFirst = closes && nearest([points[0]], point, REACH_PX[device]) !== null;
  if (onFirst || nearest(ends, point, SLIP_PX[device]) !== null) model.finishDraft();
  else model.addPoint(point);
  if (!state.draft) svg.dispatchEvent(new CustomEvent("drawn", { detail: device }));
}

function abandonPress() {
  if (press?.move) model.revert();
  press = null;
}

document.addEventListener("pointerdown", (event) => {
  abandonPress();
  if (event.target !== svg || !event.isPrimary || event.button !== 0 || !state.shapes) return;
  const [start, device] = [pointOf(event, svg), deviceOf(event)];
  const thing = state.draft ? null : thingAt(start, device);
  // A finger drags only what is already selected, so that a swipe over the picture scrolls.
  const holds = thing !== null && (device === "mouse" || thing.shape === model.selected());
  press = { start, device, thing, holds, move: null };
  if (device === "mouse") svg.setPointerCapture(event.pointerId);
});

svg.addEventListener("pointermove", (event) => {
  const [point, device] = [pointOf(event, svg), deviceOf(event)];
  Object.assign(cursor, { point: device === "mouse" ? point : null, byKeys: false });
  if (press?.holds && !press.move && apartPx(svg, press.start, point) > SLIP_PX[device]) {
    svg.focus({ preventScroll: true }); // so that what was being typed is a step of its own
    pick(press.thing);
    press.move = model.mover();
  }
  press?.move?.([point[0] - press.start[0], point[1] - press.start[1]]);
  if (press?.move || state.draft) drawShapes();
  else if (state.shapes) svg.classList.toggle("movable", thingAt(point, device) !== null);
});

svg.addEventListener(
  "touchmove",
  (event) => press?.holds && event.cancelable && event.preventDefault(),
  { passive: false },
);

svg.addEventListener("pointercancel", abandonPress);

svg.addEventListener("pointerup", () => {
  if (!press?.move) return;
  press = null;
  model.commit();
});

svg.addEventListener("click", (event) => {
  if (!press) return;
  const { start, device, thing } = press;
  const end = pointOf(event, svg);
  press = null;
  if (state.draft) {
    // A mouse may also drag a target's line from end to end.
    const isLine = state.draft.kind === "target" && !model.isDrawing() && device === "mouse";
    place(start, device);
    if (isLine && apartPx(svg, start, end) > REACH_PX.mouse) place(end, device);
  } else if (thing) {
    pick(thing);
    model.commit();
  } else {
    model.select(null);
  }
});

svg.addEventListener("contextmenu", (event) => {
  const isMouse = press?.device !== "finger"; // a finger that rests on a corner is about to drag it
  const thing = state.shapes && !state.draft && thingAt(pointOf(event, svg), "mouse");
  if (thing) event.preventDefault();
  if (isMouse && thing?.corner !== undefined) {
    pick(thing);
    model.removeCorner();
  }
});

function draftKey(step) {
  const from = cursor.point ?? [0.5, 0.5];
  const point = step ? withinPicture([from[0] + step[0], from[1] + step[1]]) : from;
  Object.assign(cursor, { point, byKeys: true });
  if (step) drawShapes();
  else place(point, "mouse");
}

function shapeKey(shape, step) {
  if (step) {
    model.mover()(step);
    model.commit();
  } else {
    const next = (state.corner ?? -1) + 1;
    model.select(shape, next < model.handles(shape).length ? next : null);
  }
}

svg.addEventListener("keydown", (event) => {
  const step = arrowStep(event);
  if (!(step || event.key === " ") || !(state.draft || model.selected())) return;
  event.preventDefault();
  if (state.draft) draftKey(step);
  else shapeKey(model.selected(), step);
});
