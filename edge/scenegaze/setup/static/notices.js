// What the user is told when something is refused, or has an effect that they cannot see.

import * as model from "./model.js";
import { ServerGone, banner, byId } from "./page.js";

const REPEAT_MS = 500; // the second click of a double click comes within these
const REPEAT_PX = 30;
const GONE =
  `setup has ended, or its tunnel has. Start it again on port ${location.port} and open its ` +
  "new address: this browser keeps your unsaved changes";
// The config's keys, as the page calls them.
const WORDS = { ground: "its line", front: "its front", polygon: "its outline" };

let lastClick = null;
let guarded = null;

// Quoted names are the user's own, and stay as they are.
const inPageWords = (text) =>
  text.replace(/'[^']*'|"[^"]*"|(?<=: |with )(ground|front|polygon)\b/g, (found) => WORDS[found] ?? found);

export const explained = (error) => (error instanceof ServerGone ? GONE : inPageWords(error.message));

export function refuse(text, offersReload = false) {
  banner("refusal", text);
  byId("reload").hidden = !offersReload;
}

export const notify = (text) => banner("notice", text);

// Call it when a click has moved things, so that a double click does not also hit what is now there.
export const ignoreRepeatedClick = () => (guarded = lastClick);

export function remove(shape) {
  const freed = model.remove(shape).map(({ name }) => `“${name}”`);
  ignoreRepeatedClick();
  if (freed.length) notify(`the audience of ${freed.join(" and ")} is now everyone; Undo brings its zone back`);
}

function guard(event) {
  const isRepeat =
    guarded?.detail > 0 &&
    event.timeStamp - guarded.timeStamp < REPEAT_MS &&
    Math.hypot(event.screenX - guarded.screenX, event.screenY - guarded.screenY) < REPEAT_PX;
  if (isRepeat) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") {
    lastClick = event;
  }
}

for (const type of ["mousedown", "click"]) document.addEventListener(type, guard, { capture: true });
for (const button of document.querySelectorAll(".banner [name=dismiss]")) {
  button.addEventListener("click", () => banner(button.parentElement.id, ""));
}
