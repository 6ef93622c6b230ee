// Draws one calendar from the data of chart.py: a row for each day, and a cell for each hour.

const DAY_MS = 86400e3;
const LEAST_FILL = 0.2; // of a cell, so that a few minutes can still be seen

const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;
const dayName = (day) => new Date(day).toUTCString().slice(0, 11).replace(/,( )0?/, "$1");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function swatch(className, style = {}) {
  const made = element("i", className);
  Object.assign(made.style, style);
  return made;
}

// A tip shows under the pointer, a finger or the keyboard's focus, and screen readers say it.
function withTip(made, lines) {
  made.dataset.tip = lines.join("\n");
  made.setAttribute("role", "gridcell");
  made.setAttribute("aria-label", lines.join(". "));
  made.tabIndex = -1;
  return made;
}

function gridRow(className, label, ...cells) {
  const row = element("div", `row ${className}`, element("span", "", label), ...cells);
  row.setAttribute("role", "row");
  row.firstChild.setAttribute("role", "rowheader");
  return row;
}

class Calendar {
  constructor(data, choice, measureName) {
    Object.assign(this, { data, choice, measureName, measure: MEASURES[measureName] });
    const cells = Array.from({ length: 24 * data.days.length }, () => ({ ...sum([]), marks: [] }));
    for (const series of choice.series.map((number) => data.series[number])) {
      series.due_s.forEach((seconds, cell) => (cells[cell].due_s += seconds));
      series.cell.forEach((cell, k) => FIELDS.forEach((name) => (cells[cell][name] += series[name][k])));
    }
    for (const [cell, text] of choice.marks) cells[cell].marks.push(text);
    this.days = data.days.map((_, row) => cells.slice(24 * row, 24 * (row + 1)));
    this.highestCell = this.highest(cells);
  }

  isTooFew(figures) {
    return this.measure.isRate && figures.judged > 0 && figures.judged < this.data.enoughVisits;
  }

  // A rate of very few visits is mostly chance, so it gets no colour and does not set the scale.
  shown(figures) {
    return this.isTooFew(figures) ? null : this.measure.of(figures);
  }

  highest(allFigures) {
    return allFigures.reduce((top, figures) => Math.max(top, this.shown(figures) ?? 0), 0);
  }

  share(figures, highest) {
    return highest ? (this.shown(figures) ?? 0) / highest : 0;
  }

  // Over the time that was measured, so that downtime makes no dip. Under an hour is not scaled up.
  meanHour(hour) {
    const figures = sum(this.days.map((cells) => cells[hour]));
    if (this.measure.isRate) return figures;
    const seconds = this.measure.needsNoGaze ? figures.observed_s : figures.judged_s;
    const hours = Math.max(1, seconds / 3600 / this.choice.series.length);
    for (const name of COUNTS) figures[name] /= hours;
    return figures;
  }

  meanDayRows() {
    const hours = this.days[0].map((_, hour) => this.meanHour(hour));
    const highest = this.highest(hours);
    const columns = hours.map((figures, hour) => {
      const bar = swatch("", { height: percent(this.share(figures, highest)) });
      const line = measureLine(this.measureName, figures, this.data.enoughVisits);
      return withTip(element("div", "column", bar), [`${clock(hour)}, mean of all days`, line]);
    });
    const labels = hours.map((_, hour) => element("span", "", clock(hour).slice(0, 2)));
    const axis = element("div", "row axis", element("span", ""), ...labels);
    axis.setAttribute("aria-hidden", "true");
    return [gridRow("mean", "Mean day", ...columns), axis];
  }

  // An hour fills from the bottom: the part that was judged, then the part that was only observed.
  hourCell(figures, title, clockChange) {
    const cell = element("div", "cell");
    const lines = describe(figures, this.data.enoughVisits);
    if (figures.due_s || wasObserved(figures)) {
      const whole = Math.max(figures.due_s, figures.observed_s, 1e-9);
      const observed = wasObserved(figures) ? Math.max(figures.observed_s / whole, LEAST_FILL) : 0;
      const judged = wasJudged(figures) ? Math.max(figures.judged_s / whole, LEAST_FILL) : 0;
      const known = this.measure.needsNoGaze ? observed : judged;
      cell.style.setProperty("--strength", 0.1 + 0.9 * this.share(figures, this.highestCell));
      const hasNoRate = this.measure.isRate && this.shown(figures) === null;
      cell.classList.toggle("down", observed < 0.98);
      if (known) cell.append(swatch(hasNoRate ? "few" : "known", { height: percent(known) }));
      if (observed > known) cell.append(swatch("unjudged", { height: percent(observed - known) }));
    } else if (!clockChange) lines.push("Outside its records");
    if (clockChange) lines.push(clockChange);
    cell.classList.toggle("changed", figures.marks.length > 0);
    return withTip(cell, [title, ...lines, ...figures.marks.map((text) => `◆ ${text}`)]);
  }

  daySum(figures, highest, name) {
    const value = this.shown(figures);
    const total = element("span", "sum");
    if (value === null) total.append(element("span", "unknown", this.isTooFew(figures) ? "too few" : "–"));
    else if (this.measure.isRate) total.append(percent(value), element("small", "", interval(figures)));
    else total.append(swatch("", { width: percent(this.share(figures, highest) / 2) }), this.measure.text(value));
    return withTip(total, [name, ...describe(figures, this.data.enoughVisits)]);
  }

  dayRows() {
    const { days, clockChanges } = this.data;
    const sums = this.days.map(sum);
    const highest = this.highest(sums);
    return days.map((day, row) => {
      if (!day) {
        const missing = (new Date(days[row + 1]) - new Date(days[row - 1])) / DAY_MS - 1;
        return element("div", "gap", element("span", "", `${count(missing)} days not observed`));
      }
      const name = dayName(day);
      const cells = this.days[row].map((figures, hour) =>
        this.hourCell(figures, `${name}, ${clock(hour)}`, clockChanges[24 * row + hour]),
      );
      const kind = name.startsWith("Mon") ? "day monday" : "day";
      return gridRow(kind, name, ...cells, this.daySum(sums[row], highest, name));
    });
  }

  // It explains only what the grid has.
  legend(grid) {
    const scale = this.highestCell ? `0 to ${this.measure.text(this.highestCell)} in an hour` : "none in any hour";
    const entries = [
      [".known", this.highestCell ? "ramp" : "none", scale],
      [".few", "few", "too few visits to tell"],
      [".unjudged", "unjudged", "observed, but not judged"],
      [".down, .gap", "down", "not observed"],
      [".changed", "changed", "the bundle, view or config changed"],
    ].filter(([selector]) => grid.querySelector(selector));
    return element("p", "legend", ...entries.map(([, kind, text]) => element("span", "", swatch(kind), text)));
  }

  draw() {
    const title = `${this.measureName}: ${this.choice.label}`;
    const grid = element("div", "calendar", ...this.meanDayRows(), ...this.dayRows());
    grid.classList.toggle("long", this.days.length > 21);
    grid.setAttribute("role", "grid");
    grid.setAttribute("aria-label", title);
    grid.querySelector(".cell").tabIndex = 0;
    return element("figure", "", element("figcaption", "", title), grid, this.legend(grid));
  }
}

