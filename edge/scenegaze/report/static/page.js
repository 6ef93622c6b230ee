"use strict";

const FIELDS = ["observed_s", "judged_s", "impressions", "judged", "watchers", "attention_s"];
const DAY_MS = 86400e3;

const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const duration = (s) =>
  s < 100 ? `${+s.toFixed(1)} s` : s < 6000 ? `${count(s / 60)} min` : `${(s / 3600).toFixed(1)} h`;
const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;
const dayName = (day) => new Date(day).toUTCString().slice(0, 11).replace(/,( )0?/, "$1");

// A value is null where it was not measured, which is not the same as 0.
const wasSeen = (x) => x.observed_s > 0 || x.impressions > 0;
const wasJudged = (x) => x.judged_s > 0 || x.judged > 0;
const MEASURES = {
  Attention: { of: (x) => (wasJudged(x) ? x.attention_s : null), text: duration },
  Watchers: { of: (x) => (wasJudged(x) ? x.watchers : null), text: count },
  Conversion: { of: (x) => (x.judged ? x.watchers / x.judged : null), text: percent },
  Impressions: { of: (x) => (wasSeen(x) ? x.impressions : null), text: count, needsNoGaze: true },
};

function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function mark(className, style) {
  const made = element("i", className);
  Object.assign(made.style, style);
  return made;
}

function sum(cells) {
  const total = (name) => [name, cells.reduce((so_far, cell) => so_far + cell[name], 0)];
  return Object.fromEntries([...FIELDS, "length"].map(total));
}

// Over the time that was measured, so that downtime makes no dip. Less than an hour is not scaled up.
function meanHour(cells, measure) {
  const x = sum(cells);
  const hours = Math.max(1, (measure.needsNoGaze ? x.observed_s : x.judged_s) / 3600);
  for (const name of FIELDS.slice(2)) x[name] /= hours;
  return x;
}

function described(made, title, x) {
  const lines = [title];
  for (const [name, measure] of Object.entries(MEASURES).reverse()) {
    if (measure.of(x) !== null) lines.push(`${name}: ${measure.text(measure.of(x))}`);
  }
  const [down, unjudged] = [x.length - x.observed_s, x.observed_s - x.judged_s];
  if (unjudged >= 1) lines.push(`Not judged: ${duration(unjudged)}`);
  if (down >= 1) lines.push(`Not observed: ${duration(down)}`);
  made.dataset.tip = lines.join("\n");
  return made;
}

// An hour fills from the bottom: the part that was judged, then the part that was only observed.
function hourCell(x, measure, most, title) {
  if (!x.length && !wasSeen(x)) return element("div", "cell");
  const whole = Math.max(x.length, x.observed_s, 1e-9);
  const seen = wasSeen(x) ? Math.max(x.observed_s / whole, 0.2) : 0;
  const judged = wasJudged(x) ? Math.max(x.judged_s / whole, 0.2) : 0;
  const known = measure.needsNoGaze ? seen : judged;
  const strength = 8 + 92 * ((measure.of(x) ?? 0) / most);
  const background = `color-mix(in srgb, var(--accent) ${strength}%, #fff)`;
  const cell = element("div", seen < 0.98 ? "cell down" : "cell");
  if (known) cell.append(mark("known", { height: percent(known), background }));
  if (seen > known) cell.append(mark("unjudged", { height: percent(seen - known) }));
  return described(cell, title, x);
}

function drawCalendar(card, data) {
  const series = data.series[card.querySelector(".series").selectedIndex];
  const measure = MEASURES[card.querySelector(".measure").value];
  const blank = (length) => ({ ...sum([]), length });
  const grid = data.rows.map((row) => (row?.lengths ?? Array(24).fill(0)).map(blank));
  const cells = grid.flat();
  series.cell.forEach((at, k) => FIELDS.forEach((name) => (cells[at][name] += series[name][k])));
  const days = grid.map(sum);
  const hours = grid[0].map((_, hour) => meanHour(grid.map((row) => row[hour]), measure));
  const [most, mostDay, mostHour] = [cells, days, hours].map((all) =>
    all.reduce((top, x) => Math.max(top, measure.of(x) ?? 0), 1e-9),
  );

  const columns = hours.map((x, hour) => {
    const bar = mark("", { height: percent((measure.of(x) ?? 0) / mostHour) });
    const column = element("div", "column", bar);
    const value = measure.of(x) === null ? "not measured" : measure.text(measure.of(x));
    column.dataset.tip = `${clock(hour)}, mean of all days\n${value}`;
    return column;
  });
  const labels = hours.map((_, hour) => element("span", "", clock(hour).slice(0, 2)));
  const rows = data.rows.map((row, k) => {
    if (!row) {
      const missing = (new Date(data.rows[k + 1].day) - new Date(data.rows[k - 1].day)) / DAY_MS - 1;
      return element("div", "gap", element("span", "", `${count(missing)} days not observed`));
    }
    const [name, value] = [dayName(row.day), measure.of(days[k])];
    const bar = mark("", { width: percent((0.5 * value) / mostDay) });
    const total = value === null ? [element("span", "unknown", "n/a")] : [bar, measure.text(value)];
    return element(
      "div",
      name.startsWith("Mon") ? "row day monday" : "row day",
      element("span", "", name),
      ...grid[k].map((x, hour) => hourCell(x, measure, most, `${name}, ${clock(hour)}`)),
      described(element("span", "sum", ...total), name, days[k]),
    );
  });
  const calendar = card.querySelector(".calendar");
  calendar.classList.toggle("long", rows.length > 21);
  calendar.replaceChildren(
    element("div", "row", element("span", "unknown", "Mean day"), ...columns),
    element("div", "row axis", element("span", ""), ...labels),
    ...rows,
  );
  card.querySelector(".most").textContent = `${measure.text(most)} in an hour`;
}

for (const card of document.querySelectorAll('.when:not([data-chart=""])')) {
  unpacked(card.dataset.chart)
    .json()
    .then((data) => {
      const first = data.series.findIndex((series) => series.cell.length);
      card.querySelector(".series").selectedIndex = Math.max(first, 0);
      card.addEventListener("change", () => drawCalendar(card, data));
      drawCalendar(card, data);
    });
}

for (const button of document.querySelectorAll("[data-csv]")) {
  button.addEventListener("click", async () => {
    const file = new Blob([await unpacked(button.dataset.csv).blob()], { type: "text/csv" });
    const link = { href: URL.createObjectURL(file), download: button.dataset.name };
    Object.assign(document.createElement("a"), link).click();
  });
}

const tip = document.getElementById("tip");
document.addEventListener("scroll", () => (tip.hidden = true));
document.addEventListener("pointerover", (event) => {
  const source = event.target.closest("[data-tip]");
  tip.hidden = !source;
  if (!source) return;
  tip.textContent = source.dataset.tip;
  const box = source.getBoundingClientRect();
  const above = box.top - tip.offsetHeight - 6;
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.min(box.left, rightmost)}px`;
  tip.style.top = `${above > 0 ? above : box.bottom + 6}px`;
});
