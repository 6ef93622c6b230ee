// The lists of shapes, with their names and settings.

import * as model from "./model.js";
import { remove } from "./notices.js";
import { byId } from "./page.js";
import { KINDS, all } from "./shapes.js";

const { state } = model;
const items = new Map(); // by id; kept from one drawing to the next, so that typing keeps its focus

const shapeOf = (id) => all(state.shapes).find((shape) => shape.id === id);
const numberField = (key) => ({
  get: (shape) => shape[key],
  set: (shape, input) => (shape[key] = input.value ? input.valueAsNumber : null),
});

// Empty in both is the default: the screen hangs from the lens.
const offsetField = (axis) => ({
  get: (shape) => shape.offset_m?.[axis],
  set(shape, input) {
    const offset = [...(shape.offset_m ?? [0, 0])];
    offset[axis] = input.valueAsNumber || 0;
    shape.offset_m = input.value === "" && !offset[1 - axis] ? null : offset;
  },
});

const FIELDS = {
  name: { get: (shape) => shape.name, set: (shape, input) => (shape.name = input.value.trim() || null) },
  front: { get: (shape) => shape.oneSided, set: (shape, input) => model.setOneSided(shape, input.checked) },
  zone: { get: (shape) => shape.zone, set: (shape, input) => (shape.zone = input.value || null) },
  staff: { get: (shape) => shape.staff, set: (shape, input) => (shape.staff = input.checked) },
  range_m: numberField("range_m"),
  width_m: numberField("width_m"),
  right_m: offsetField(0),
  up_m: offsetField(1),
};

function show(shape, input) {
  if (input.name === "zone") {
    const zones = state.shapes.zone.filter((zone) => !zone.staff || zone.id === shape.zone);
    const options = zones.map(({ name, id }) => new Option(`those in ${name ?? "a zone"}`, id));
    input.replaceChildren(new Option("everyone", ""), ...options);
  }
  const value = FIELDS[input.name].get(shape);
  if (input.type === "checkbox") input.checked = Boolean(value);
  else input.value = value ?? "";
}

function change(shape, input) {
  FIELDS[input.name].set(shape, input);
  model.commit();
}

function newItem({ id, kind, at_camera }) {
  const item = byId("item").content.firstElementChild.cloneNode(true);
  const sort = at_camera ? "screen" : kind;
  item.querySelectorAll(`[data-for]:not([data-for~=${sort}])`).forEach((other) => other.remove());
  // Selecting opens the entry, which must not move its Delete between a press and its click.
  item.addEventListener("focusin", ({ target }) => {
    if (target.name !== "delete" && state.selectedId !== id) model.select(shapeOf(id));
  });
  item.addEventListener("input", () => (byId("save").disabled = false));
  item.addEventListener("change", ({ target }) => shapeOf(id) && change(shapeOf(id), target));
  item.querySelector("[name=delete]").addEventListener("click", () => remove(shapeOf(id)));
  items.set(id, item);
  return item;
}

function filled(shape) {
  const item = items.get(shape.id) ?? newItem(shape);
  item.classList.toggle("selected", shape.id === state.selectedId);
  for (const input of item.querySelectorAll("input:not(:focus), select:not(:focus)")) show(shape, input);
  return item;
}

export function drawPanel() {
  for (const kind of state.shapes ? KINDS : []) {
    const [list, wanted] = [byId(`${kind}-list`), state.shapes[kind].map(filled)];
    const same = wanted.length === list.children.length && wanted.every((item) => item.isConnected);
    if (!same) list.replaceChildren(...wanted);
  }
}

// The first number that is missing or out of range, as `problem` would give it.
export function wrongNumber() {
  for (const shape of state.shapes.target) {
    const input = items.get(shape.id).querySelector("input:invalid");
    if (input) {
      const label = input.closest("label").firstChild.textContent.trim();
      const text = `for “${shape.name}”, “${label}” must be from ${input.min} to ${input.max} m`;
      return { shape, field: input.name, text };
    }
  }
  return null;
}

export function focusField(shape, field = "name") {
  model.select(shape);
  const input = items.get(shape.id).querySelector(`[name=${field}]`);
  input.focus();
  input.select?.();
}
