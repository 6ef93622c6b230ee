// What both pages use: their server, their banners, drawing in SVG, and the arrow keys.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [STEP, FINE_STEP] = [0.02, 0.004]; // of the picture, for one press of an arrow key

export const byId = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
export const jpeg = (base64) => `data:image/jpeg;base64,${base64}`;

export class ServerGone extends Error {}

// The server's reply. It throws the server's own words if that refuses.
export async function ask(name, sent) {
  const request = sent === undefined ? {} : { method: "POST", body: JSON.stringify(sent) };
  const response = await fetch(name, request).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (!reply) throw new ServerGone();
  if (reply.error) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

// Shows the text as a sentence, or hides the banner if there is none.
export function banner(id, text) {
  const sentence = text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
  const words = byId(id).querySelector("span");
  if (words.textContent !== sentence) words.textContent = sentence; // or it is read out again
  byId(id).hidden = !text;
}

export function svgNode(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Points on a picture are fractions of it. These go between those and the element's pixels.
export const toPixels = (element, [x, y]) => [x * element.clientWidth, y * element.clientHeight];
export const withinPicture = (point) => point.map((value) => Math.min(1, Math.max(0, value)));

// Calls `draw` whenever the SVG changes size. Printing calls nothing, so a viewBox scales it then.
export function redrawOnResize(svg, draw) {
  new ResizeObserver(() => {
    svg.setAttribute("viewBox", `0 0 ${svg.clientWidth} ${svg.clientHeight}`);
    draw();
  }).observe(svg.parentElement);
}

export function pointOf(event, element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return withinPicture([(event.clientX - left) / width, (event.clientY - top) / height]);
}

// How far apart two points are as the user sees them, which a pinch changes.
export function apartPx(element, a, b) {
  return Math.hypot(...toPixels(element, [a[0] - b[0], a[1] - b[1]])) * visualViewport.scale;
}

export function crosshair([x, y]) {
  const d = `M${x - 12} ${y}h9m6 0h9M${x} ${y - 12}v9m0 6v9`;
  return svgNode("path", { class: "crosshair", d });
}

// How far an arrow key moves a point; null for any other key.
export function arrowStep(event) {
  return ARROWS[event.key]?.map((sign) => sign * (event.shiftKey ? FINE_STEP : STEP)) ?? null;
}
