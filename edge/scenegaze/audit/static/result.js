// The audit's four figures, each with its interval and what it means.

import { byId } from "./page.js";

const percent = (share) => `${(100 * share).toFixed(0)}%`;
const FINDINGS = {
  direction_error_deg: {
    title: "Direction error",
    meaning: "The mean angle between its direction and yours. A blind guess gives 90°.",
    from: "head",
    spelled: (deg) => `${deg.toFixed(0)}°`,
    scale: 90,
  },
  precision: {
    title: "Watchers: precision",
    meaning: "Of those counted as watchers, the share who really looked.",
    from: "clip",
    lacking: "Nobody in the clips was counted as a watcher.",
  },
  recall: {
    title: "Watchers: recall",
    meaning: "Of those who really looked, the share counted as watchers.",
    from: "clip",
    lacking: "Nobody in the clips was seen to look.",
  },
  found: {
    title: "People found",
    meaning: "Of the people in view at any moment, the share that it had found.",
    from: "frame",
    lacking: "Nobody was in view in the frames.",
  },
};

function whyNone({ from, lacking }, { questions, has_targets }) {
  const asked = questions.filter(({ kind }) => kind === from);
  if (asked.some(({ answered }) => !answered)) return "Too few answers so far.";
  if (from === "clip" && !has_targets) return "The config has no target.";
  if (from === "clip" && !asked.length) return "Nobody came within range of a target.";
  return lacking ?? "Too few heads could be judged. People who taught the bundle do not count.";
}

function card(about, finding, progress) {
  const { title, meaning, from, spelled = percent, scale = 1 } = about;
  const item = byId("finding").content.firstElementChild.cloneNode(true);
  const part = (selector) => item.querySelector(selector);
  part("h3").textContent = title;
  part(".bar").hidden = !finding;
  if (!finding) {
    part(".interval").textContent = "Not measured";
    part(".note").textContent = whyNone(about, progress);
    return item;
  }
  part("b").textContent = spelled(finding.value);
  part(".interval").textContent = `between ${spelled(finding.low)} and ${spelled(finding.high)}`;
  part(".note").textContent = `${meaning} From ${finding.answers} ${from}${finding.answers > 1 ? "s" : ""}.`;
  for (const end of ["value", "low", "high"]) {
    part(".bar").style.setProperty(`--${end}`, `${100 * Math.min(finding[end] / scale, 1)}%`);
  }
  return item;
}

export function show(progress) {
  const [{ result, file }, section] = [progress, byId("result")];
  const { site, camera, date, bundle, answered, questions, watched_s } = result;
  const length = watched_s < 120 ? `${watched_s} seconds` : `${(watched_s / 60).toFixed(0)} minutes`;
  section.querySelector("h2").textContent = answered < questions ? "The result so far" : "The result";
  section.querySelector(".help").textContent =
    `${site}, ${camera}, ${date}, with ${bundle ? `the bundle ${bundle}` : "no bundle"}. ` +
    `${answered} of ${questions} questions are answered, drawn from ${length} of footage.`;
  const cards = Object.entries(FINDINGS).map(([key, about]) => card(about, result[key], progress));
  section.querySelector("ul").replaceChildren(...cards);
  section.querySelector("[name=resume]").hidden = answered === questions;
  byId("next-steps").textContent =
    `The answers are saved in ${file}. Name that file in the report's --audit to show this result there.`;
}
