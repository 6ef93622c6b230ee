// The lists of shapes, with their names and settings.

import * as model from "./model.js";

const { state } = model;
const items = new WeakMap(); // kept from one drawing to the next, so that typing keeps its focus

const SETTERS = {
  name: (shape, input) => model.rename(shape, input.value.trim() || null),
  front: (shape, input) => (shape.front = input.checked ? model.defaultFront(shape) : null),
  range_m: (shape, input) => (shape.range_m = input.valueAsNumber || shape.range_m),
  zone: (shape, input) => (shape.zone = input.value || null),
  staff: (shape, input) => model.setStaff(shape, input.checked),
};

function newItem(shape, kind) {
  const item = document.getElementById("item").content.firstElementChild.cloneNode(true);
  item.querySelectorAll(`[data-kind]:not([data-kind=${kind}])`).forEach((other) => other.remove());
  item.addEventListener("focusin", () => state.selected !== shape && model.select(shape));
  item.addEventListener("input", ({ target }) => {
    // A zone's name waits until it is whole, since a part may be the name of another zone.
    if (target.name !== "name" || kind !== "zone") SETTERS[target.name](shape, target);
    document.getElementById("save").disabled = false;
  });
  item.addEventListener("change", ({ target }) => {
    SETTERS[target.name](shape, target);
    model.commit();
  });
  item.querySelector("[name=delete]").addEventListener("click", () => model.remove(shape));
  items.set(shape, item);
  return item;
}

function filled(shape, kind) {
  const item = items.get(shape) ?? newItem(shape, kind);
  item.classList.toggle("selected", shape === state.selected);
  for (const input of item.querySelectorAll("input:not(:focus), select:not(:focus)")) {
    if (input.name === "zone") {
      const zones = state.drawing.zone.filter((zone) => zone.name && !zone.staff);
      const options = zones.map(({ name }) => new Option(`those in ${name}`, name));
      input.replaceChildren(new Option("everyone", ""), ...options);
    }
    if (input.type === "checkbox") input.checked = Boolean(shape[input.name]);
    else input.value = shape[input.name] ?? "";
  }
  return item;
}

export function drawPanel() {
  for (const kind of state.drawing ? model.KINDS : []) {
    const list = document.getElementById(`${kind}-list`);
    const wanted = state.drawing[kind].map((shape) => filled(shape, kind));
    const same = wanted.length === list.children.length && wanted.every((item) => item.isConnected);
    if (!same) list.replaceChildren(...wanted);
  }
}

export function askForName() {
  const input = items.get(state.selected).querySelector("[name=name]");
  input.focus();
  input.select();
}
