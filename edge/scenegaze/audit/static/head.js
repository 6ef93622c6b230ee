// The question on a head: a ring round its picture, on which down is toward the camera.

import { byId, jpeg, svgNode } from "./page.js";

const ARROWS_DEG = { ArrowDown: 0, ArrowRight: 90, ArrowUp: 180, ArrowLeft: -90 };
const NUMBER_PAD_DEG = { 2: 0, 3: 45, 6: 90, 9: 135, 8: 180, 7: -135, 4: -90, 1: -45 };
const [TURN_DEG, FINE_TURN_DEG] = [15, 5];
const DEAD_CENTRE = 0.06; // of the dial's width: a click so near the middle points nowhere

const dial = byId("dial");
let yawDeg = null;
let byKeys = false;
let answer = null;

function point(deg) {
  yawDeg = deg === null ? null : ((deg + 540) % 360) - 180;
  byId("needle").toggleAttribute("hidden", deg === null);
  byId("needle").setAttribute("transform", `rotate(${-deg})`);
}

function yawAt(event) {
  const { left, top, width } = dial.getBoundingClientRect();
  const [x, y] = [(event.clientX - left) / width - 0.5, (event.clientY - top) / width - 0.5];
  return Math.hypot(x, y) < DEAD_CENTRE ? null : Math.round((Math.atan2(x, y) * 180) / Math.PI);
}

function confirm() {
  if (yawDeg !== null) answer({ yaw_deg: yawDeg });
}

export function show(view, onAnswer) {
  [answer, byKeys] = [onAnswer, false];
  dial.querySelector("img").src = jpeg(view.jpeg);
  point(null);
}

// Returns whether the key was one of this question's.
export function key(event) {
  const turn = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (event.key in NUMBER_PAD_DEG) {
    point(NUMBER_PAD_DEG[event.key]);
    confirm();
  } else if (turn && byKeys) {
    point(yawDeg + turn * (event.shiftKey ? FINE_TURN_DEG : TURN_DEG));
  } else if (event.key in ARROWS_DEG) {
    point(ARROWS_DEG[event.key]);
    byKeys = true;
  } else if (event.key === "Enter") {
    confirm();
  } else {
    return false;
  }
  return true;
}

dial.addEventListener("pointermove", (event) => {
  if (event.pointerType === "mouse" && !byKeys) point(yawAt(event));
});
dial.addEventListener("click", (event) => {
  point(yawAt(event));
  confirm();
});
for (const deg of [45, 135, 225, 315]) {
  byId("ticks").append(svgNode("path", { d: "M0 76V92", transform: `rotate(${deg})` }));
}
