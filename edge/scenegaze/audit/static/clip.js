// The question on a visit: it plays over and over, with the person and the target marked.

import { byId, jpeg, redrawOnResize, svgNode, toPixels } from "./page.js";

const WATCH_S = 8; // a longer visit is played faster, to take about so long
const FASTEST_FPS = 12; // but no faster than this, or a look would flash past
const REST_S = 0.7; // on the last frame, before it starts again

const section = byId("clip");
const [picture, svg, slider] = [".picture", "svg", "#time"].map((part) => section.querySelector(part));
let view = null;
let answer = null;
let speed = 1;
let timer = null;

function draw() {
  const frame = view.frames[slider.valueAsNumber];
  picture.querySelector("img").src = jpeg(frame.jpeg);
  byId("close-up").src = jpeg(frame.close_up);
  const [[x, y], [width, height]] = [frame.box, frame.box.slice(2)].map((p) => toPixels(svg, p));
  const marks = [svgNode("rect", { class: "person", x, y, width, height })];
  if (view.ground) {
    const points = view.ground.map((end) => toPixels(svg, end)).join(" ");
    marks.push(svgNode("polyline", { class: "target", points }));
  }
  svg.replaceChildren(...marks);
}

function step(by) {
  slider.value = (slider.valueAsNumber + by + view.frames.length) % view.frames.length;
  draw();
}

function play() {
  const [now, next] = view.frames.slice(slider.valueAsNumber);
  clearTimeout(timer);
  timer = setTimeout(
    () => {
      step(1);
      play();
    },
    1000 * (next ? (next.t - now.t) / speed : REST_S),
  );
  byId("play").textContent = "Pause";
}

export function stop() {
  clearTimeout(timer);
  timer = null;
  byId("play").textContent = "Play";
}

const togglePlay = () => (timer === null ? play() : stop());

export function show(shown, onAnswer) {
  [view, answer] = [shown, onAnswer];
  const { frames, target, ground, size, min_look_s } = view;
  const seconds = frames.at(-1).t - frames[0].t;
  speed = Math.max(1, Math.round(seconds / Math.max(WATCH_S, frames.length / FASTEST_FPS)));
  section.querySelector("h2").textContent = `Did this person look at “${target}”?`;
  section.querySelector(".help").textContent =
    `For ${min_look_s} s or more. ${ground ? "It stands on the orange line." : "The camera sits on it."}`;
  byId("speed").textContent = `${seconds.toFixed(0)} s${speed > 1 ? `, at ${speed}×` : ""}`;
  picture.style.setProperty("--shape", size[0] / size[1]);
  Object.assign(slider, { max: frames.length - 1, value: 0 });
  draw();
  play();
}

function stepByHand(by) {
  stop();
  step(by);
}

const KEYS = {
  y: () => answer({ looked: true }),
  n: () => answer({ looked: false }),
  " ": togglePlay,
  arrowleft: () => stepByHand(-1),
  arrowright: () => stepByHand(1),
};

// Returns whether the key was one of this question's.
export function key(event) {
  const action = KEYS[event.key.toLowerCase()];
  action?.();
  return action !== undefined;
}

section.querySelector("[name=yes]").addEventListener("click", KEYS.y);
section.querySelector("[name=no]").addEventListener("click", KEYS.n);
byId("play").addEventListener("click", togglePlay);
slider.addEventListener("input", () => stepByHand(0));
redrawOnResize(svg, () => view && draw());
