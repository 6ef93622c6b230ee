// The question on a frame: rings show who was found, and the user marks who was not.

import { apartPx, arrowStep, byId, crosshair, jpeg, pointOf } from "./page.js";
import { redrawOnResize, svgNode, toPixels, withinPicture } from "./page.js";

const MARK_PX = 7; // the radius of a mark, and the least of a ring
const RING = 0.7; // a ring's radius, in heights of its head

const section = byId("frame");
const [picture, svg, done] = [".picture", "svg", "[name=done]"].map((part) => section.querySelector(part));
const marksOf = new Map(); // by question, so that going back shows them again
let view = null;
let answer = null;
let marks = null; // `missed` are points, and `notPeople` the numbers of rings
let cursor = null;

const centreOf = ([x, y, w, h]) => [x + w / 2, y + h / 2];
const radiusOf = (head) => Math.max(RING * head[3] * svg.clientHeight, MARK_PX / visualViewport.scale);

function circle(point, r, kind) {
  const [cx, cy] = toPixels(svg, point);
  return svgNode("circle", { class: kind, cx, cy, r });
}

function ring(head, number) {
  const [[x, y], r] = [toPixels(svg, centreOf(head)), radiusOf(head)];
  if (!marks.notPeople.has(number)) return circle(centreOf(head), r, "found");
  const d = `M${x - r} ${y - r}L${x + r} ${y + r}M${x - r} ${y + r}L${x + r} ${y - r}`;
  return svgNode("path", { class: "not-person", d });
}

function draw() {
  const outlines = view.masks.map((polygon) => polygon.map((p) => toPixels(svg, p)).join(" "));
  svg.replaceChildren(
    ...outlines.map((points) => svgNode("polygon", { class: "mask", points })),
    ...view.heads.map(ring),
    ...marks.missed.map((point) => circle(point, MARK_PX / visualViewport.scale, "missed")),
    ...(cursor ? [crosshair(toPixels(svg, cursor))] : []),
  );
  const [missed, wrong] = [marks.missed.length, marks.notPeople.size];
  done.textContent = `Done: ${missed || "nobody"} missed${wrong ? `, ${wrong} on nobody` : ""}`;
}

function mark(point) {
  const own = marks.missed.findIndex((other) => apartPx(svg, other, point) < MARK_PX);
  const apart = view.heads.map((head) => apartPx(svg, centreOf(head), point) / radiusOf(head));
  const nearest = apart.indexOf(Math.min(...apart));
  if (own >= 0) marks.missed.splice(own, 1);
  else if (!(apart[nearest] < visualViewport.scale)) marks.missed.push(point);
  else if (!marks.notPeople.delete(nearest)) marks.notPeople.add(nearest);
  draw();
}

const confirm = () => answer({ missed: marks.missed.length, not_people: marks.notPeople.size });

export function show(shown, onAnswer, id) {
  if (!marksOf.has(id)) marksOf.set(id, { missed: [], notPeople: new Set() });
  [view, answer, marks, cursor] = [shown, onAnswer, marksOf.get(id), null];
  picture.style.setProperty("--shape", view.size[0] / view.size[1]);
  picture.querySelector("img").src = jpeg(view.jpeg);
  draw();
}

// Returns whether the key was one of this question's.
export function key(event) {
  const [step, from] = [arrowStep(event), cursor ?? [0.5, 0.5]];
  if (step) cursor = withinPicture([from[0] + step[0], from[1] + step[1]]);
  else if (event.key === " " && cursor) mark(cursor);
  else if (event.key === "Enter") confirm();
  else return false;
  draw();
  return true;
}

svg.addEventListener("click", (event) => mark(pointOf(event, svg)));
done.addEventListener("click", confirm);
visualViewport.addEventListener("resize", () => view && draw());
redrawOnResize(svg, () => view && draw());
