// Shapes as the page edits them, and the way from and to the config's own form.
//
// Here every shape has an `id` that outlasts its name, and a target holds its zone's id. A target
// keeps its `front` while it is not `oneSided`. A polygon's `corners` give the place that each of
// its corners has in the file, so that saving keeps comments beside the right ones.

export const KINDS = ["target", "zone", "mask"];

export const newId = () => Math.random().toString(36).slice(2);
export const all = (shapes) => KINDS.flatMap((kind) => shapes[kind]);
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const outline = (shape) => shape.ground ?? shape.polygon ?? [];
export const middle = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

// The ids of a new reading of the file, from the shapes that an earlier reading gave.
function idsOf(shapes, earlier) {
  const [ids, free] = [[], new Set(earlier)];
  const likenesses = [
    (a, b) => a.name && a.name === b.name,
    (a, b) => same(outline(a), outline(b)),
  ];
  for (const isLike of likenesses) {
    shapes.forEach((shape, k) => {
      const match = !ids[k] && [...free].find((other) => isLike(shape, other));
      if (match && free.delete(match)) ids[k] = match.id;
    });
  }
  return shapes.map((_, k) => ids[k] ?? newId());
}

export function fromFile(drawing, earlier = null) {
  const shapes = {};
  for (const kind of KINDS) {
    const ids = idsOf(drawing[kind], earlier?.[kind] ?? []);
    shapes[kind] = drawing[kind].map((shape, k) => ({ ...shape, id: ids[k], kind }));
  }
  for (const target of shapes.target) {
    target.zone = shapes.zone.find((zone) => zone.name === target.zone)?.id ?? null;
    target.oneSided = target.front !== null;
  }
  for (const shape of [...shapes.zone, ...shapes.mask]) shape.corners = [...shape.polygon.keys()];
  return shapes;
}

export function toFile(shapes) {
  const target = shapes.target.map(({ oneSided, ...shape }) => ({
    ...shape,
    front: oneSided ? shape.front : null,
    zone: shapes.zone.find((zone) => zone.id === shape.zone)?.name ?? null,
  }));
  return { ...shapes, target };
}

function mergedShape(base, mine, theirs) {
  const isMine = ([key, value]) => key !== "corners" && !same(value, base[key]);
  const shape = { ...theirs, ...Object.fromEntries(Object.entries(mine).filter(isMine)) };
  if (!same(mine.polygon, base.polygon)) {
    const kept = same(theirs.polygon, base.polygon);
    shape.corners = kept ? mine.corners : mine.corners.map(() => null);
  }
  return shape;
}

// The file's shapes as they now are, with the changes that were made here since `base`.
export function merged(base, mine, theirs) {
  const find = (shapes, { kind, id }) => shapes[kind].find((shape) => shape.id === id);
  const shapes = {};
  for (const kind of KINDS) {
    const inFile = theirs[kind].flatMap((shape) => {
      const [before, edited] = [find(base, shape), find(mine, shape)];
      if (!before) return [shape];
      return edited ? [mergedShape(before, edited, shape)] : [];
    });
    const onlyHere = mine[kind].filter((s) => !find(theirs, s) && !same(s, find(base, s)));
    shapes[kind] = [...inFile, ...onlyHere.map((shape) => ({ ...shape, index: null }))];
  }
  for (const target of shapes.target) {
    if (!shapes.zone.some((zone) => zone.id === target.zone)) target.zone = null;
  }
  return structuredClone(shapes);
}

// The first thing that must be put right before saving: a shape, its field, and what is wrong.
export function problem(shapes) {
  for (const shape of [...shapes.target, ...shapes.zone]) {
    const { kind, name } = shape;
    if (!name) return { shape, field: "name", text: `a ${kind} has no name; give it one` };
    if (shapes[kind].find((other) => other.name === name) !== shape) {
      return { shape, field: "name", text: `two ${kind}s are named “${name}”; rename one` };
    }
    const zone = shapes.zone.find(({ id }) => id === shape.zone);
    if (zone?.staff) {
      const text = `“${zone.name}” is for staff, so it cannot be the audience of “${name}”`;
      return { shape, field: "zone", text: `${text}; choose another Audience, or untick Staff` };
    }
  }
  return null;
}
