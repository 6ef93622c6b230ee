"use strict";

// What the calendar can show, and how it is written. `figures` has the FIELDS of a stretch of time.

const COUNTS = ["impressions", "judged", "watchers", "attention_s"];
const FIELDS = ["observed_s", "judged_s", ...COUNTS];
const Z95 = 1.959964;

const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const duration = (s) =>
  s < 100 ? `${+s.toFixed(1)} s` : s < 6000 ? `${count(s / 60)} min` : `${(s / 3600).toFixed(1)} h`;

const wasObserved = (figures) => figures.observed_s > 0 || figures.impressions > 0;
const wasJudged = (figures) => figures.judged_s > 0 || figures.judged > 0;

// `of` gives null for what was not measured, which is not the same as 0.
const MEASURES = {
  Impressions: { of: (f) => (wasObserved(f) ? f.impressions : null), text: count, needsNoGaze: true },
  Watchers: { of: (f) => (wasJudged(f) ? f.watchers : null), text: count },
  Conversion: { of: (f) => (f.judged ? f.watchers / f.judged : null), text: percent, isRate: true },
  Attention: { of: (f) => (wasJudged(f) ? f.attention_s : null), text: duration },
};

function sum(allFigures) {
  const total = (name) => [name, allFigures.reduce((soFar, figures) => soFar + figures[name], 0)];
  return Object.fromEntries([...FIELDS, "due_s"].map(total));
}

// The same as `wilson` in base/intervals.py, for sums that only the page makes.
function interval({ watchers, judged }) {
  const [share, weight] = [watchers / judged, Z95 ** 2 / judged];
  const half = Math.sqrt(weight * (share * (1 - share) + weight / 4));
  const [low, high] = [-half, half].map((side) => (share + weight / 2 + side) / (1 + weight));
  return `${(100 * Math.max(low, 0)).toFixed(1)} to ${percent(high)}`;
}

function measureLine(name, figures, enoughVisits) {
  const measure = MEASURES[name];
  const value = measure.of(figures);
  if (value === null) return `${name}: not measured`;
  if (!measure.isRate) return `${name}: ${measure.text(value)}`;
  const rate = figures.judged < enoughVisits ? "too few visits to tell" : percent(value);
  return `${name}: ${rate} (${interval(figures)})`;
}

function describe(figures, enoughVisits) {
  const measured = Object.keys(MEASURES).filter((name) => MEASURES[name].of(figures) !== null);
  const lines = measured.map((name) => measureLine(name, figures, enoughVisits));
  const unjudged = figures.observed_s - figures.judged_s;
  const down = figures.due_s - figures.observed_s;
  if (unjudged >= 1) lines.push(`Not judged: ${duration(unjudged)}`);
  if (down >= 1) lines.push(`Not observed: ${duration(down)}`);
  return lines;
}

