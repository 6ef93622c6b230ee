// Goes from one question to the next, sending each answer, and ends on the result.

import * as clip from "./clip.js";
import * as frame from "./frame.js";
import * as head from "./head.js";
import { ServerGone, ask, banner, byId, sleep } from "./page.js";
import * as result from "./result.js";

const KINDS = { head, clip, frame };
const PAUSE_MS = 350; // after an answer, so that a double click does not answer the next as well
const GONE = "audit has ended, or its tunnel has. Your earlier answers are saved: start it again to go on";

const main = document.querySelector("main");
let progress = null; // the questions, which of them are answered, and the result so far
let at = 0; // the question that is shown; past the last is the result

const isBusy = () => main.getAttribute("aria-busy") === "true";
const shownQuestion = () => progress?.questions[at];

function nextOpen(from) {
  const { questions } = progress;
  const found = questions.findIndex(({ answered }, k) => k >= from && !answered);
  return found < 0 ? questions.length : found;
}

async function goTo(index) {
  const question = progress.questions[index];
  const view = question && (await ask("question", { question: question.id }));
  at = index;
  clip.stop();
  for (const section of main.children) section.hidden = section.id !== (question?.kind ?? "result");
  if (question) KINDS[question.kind].show(view, answer, question.id);
  else result.show(progress);
  const { answered, questions, camera } = progress.result;
  byId("camera").textContent = camera;
  byId("count").textContent = question ? `${at + 1} of ${questions}` : "";
  Object.assign(byId("progress"), { max: questions, value: answered });
  byId("back").disabled = at === 0 || (!question && !answered);
  byId("show-result").disabled = !question;
}

// Nothing else is taken until the server has replied.
async function attempt(action) {
  if (progress && isBusy()) return;
  main.setAttribute("aria-busy", (main.inert = true));
  try {
    await action();
    banner("refusal", "");
  } catch (error) {
    banner("refusal", error instanceof ServerGone ? GONE : error.message);
  }
  main.setAttribute("aria-busy", (main.inert = false));
  main.querySelector("section:not([hidden])")?.focus({ preventScroll: true });
}

function answer(given) {
  attempt(async () => {
    const sent = ask("answer", { question: shownQuestion().id, ...given });
    [progress] = await Promise.all([sent, sleep(PAUSE_MS)]);
    await goTo(nextOpen(at + 1));
  });
}

function back() {
  const lastAnswered = progress.questions.findLastIndex(({ answered }) => answered);
  if (!byId("back").disabled) attempt(() => goTo(shownQuestion() ? at - 1 : lastAnswered));
}

document.addEventListener("keydown", (event) => {
  const isButtons = event.target.matches("button") && ["Enter", " "].includes(event.key);
  const isHeld = event.repeat && !event.key.startsWith("Arrow");
  if (isBusy() || isButtons || isHeld || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Backspace") back();
  else if (shownQuestion() && event.key.toLowerCase() === "s") answer({});
  else if (!KINDS[shownQuestion()?.kind]?.key(event)) return;
  event.preventDefault();
});

const clicks = {
  "#back": back,
  "#show-result": () => attempt(() => goTo(progress.questions.length)),
  "[name=skip]": () => answer({}),
  "[name=resume]": () => attempt(() => goTo(nextOpen(0))),
  "[name=print]": () => print(),
};
for (const [selector, action] of Object.entries(clicks)) {
  for (const button of document.querySelectorAll(selector)) button.addEventListener("click", action);
}

attempt(async () => {
  progress = await ask("progress");
  await goTo(nextOpen(0));
});
