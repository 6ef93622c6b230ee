// The camera's picture, with the floor's grid and the people, asked for over and over.

import { drawGrid, drawPeople } from "./canvas.js";
import { explained } from "./notices.js";
import { ask, banner, byId, jpeg, sleep } from "./page.js";

const FRAME_MS = 125;
const RETRY_MS = 1000;
const STALE_MS = 2000; // a picture that is older is not called live
const TROUBLES = {
  moved: "The camera has moved. Put it back; or move the shapes to fit, save, and confirm the view.",
  geometry: "The picture does not fit the bundle, so looks are not judged; scenegaze doctor says why.",
  grey: "The picture is grey or dark, so looks are not judged.",
};

let picture = null;
let grid = { lines: [] };
let staleTimer = null;

export const hasPicture = () => picture !== null;

export function drawScene() {
  drawGrid(byId("show-grid").checked ? grid.lines : []);
  drawGaze();
}

function drawGaze() {
  if (picture) drawPeople(byId("show-cones").checked ? picture.people : [], picture.size);
}

function showState(text, className = "") {
  Object.assign(byId("state"), { textContent: text, className });
  clearTimeout(staleTimer);
  if (className) staleTimer = setTimeout(() => showState("Waiting for a picture"), STALE_MS);
}

function showTrouble(text, offersConfirm = false) {
  banner("trouble", text);
  byId("confirm").hidden = !offersConfirm;
}

function describeCalibration({ camera, trained }) {
  const [up, down, wide] = [camera.height_m, camera.tilt_deg, camera.hfov_deg];
  byId("calibration").textContent =
    `Squares are ${grid.step_m} m. The camera is ${up.toFixed(1)} m up, looks down by ` +
    `${down.toFixed(0)}° and sees ${wide.toFixed(0)}° across. ` +
    (trained ? "" : "With no bundle yet, that is a guess.");
}

async function refresh() {
  const next = await ask("picture");
  const geometry = (of) => JSON.stringify([of?.camera, of?.size, of?.trained]);
  if (geometry(next) !== geometry(picture)) {
    grid = await ask("grid");
    picture = next;
    byId("stage").style.setProperty("--shape", next.size[0] / next.size[1]);
    describeCalibration(next);
    drawScene();
    byId("stage").dispatchEvent(new Event("pictured"));
  }
  picture = next;
  Object.assign(byId("picture"), { src: jpeg(next.jpeg), hidden: false });
  drawGaze();
  if (next.daemon) showState("Live from the daemon", "live");
  else showState("Preview: nothing is counted");
  showTrouble(TROUBLES[next.state] ?? "", next.daemon && next.state === "moved");
}

export async function watch() {
  for (;;) {
    const due = sleep(FRAME_MS);
    try {
      if (picture && (byId("pause").checked || document.hidden)) showState("Paused");
      else await refresh();
    } catch (error) {
      showState("No picture");
      showTrouble(explained(error));
      await sleep(RETRY_MS);
    }
    await due;
  }
}
