// The page's controls: the charts' menus, the downloads, the tip and the arrow keys.

function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// The screen shows the chosen calendar. Paper has no menu, so it also gets one for each camera.
function drawCharts(card, data) {
  const chosen = data.choices[card.querySelector(".series").selectedIndex];
  const others = data.choices.filter((choice) => choice.alsoPrinted && choice !== chosen);
  const measureName = card.querySelector(".measure").value;
  const charts = [chosen, ...others].map((choice) => new Calendar(data, choice, measureName).draw());
  card.querySelector(".charts").replaceChildren(...charts);
}

async function startChart(card) {
  const data = await unpacked(card.dataset.chart).json();
  card.querySelector(".series").append(...data.choices.map((choice) => new Option(choice.label)));
  const nothingJudged = data.series.every((series) => !series.judged?.some(Boolean));
  if (nothingJudged) card.querySelector(".measure").value = "Impressions";
  card.addEventListener("change", () => drawCharts(card, data));
  drawCharts(card, data);
}

async function download(button) {
  const file = await unpacked(button.dataset.file).blob();
  const link = { href: URL.createObjectURL(file), download: button.dataset.name };
  Object.assign(document.createElement("a"), link).click();
}

// The tip is placed on the page, not the screen, so it stays by its cell through scroll and zoom.
function showTip(event) {
  const tip = document.getElementById("tip");
  const source = event.target.closest("[data-tip]");
  tip.hidden = !source;
  if (!source) return;
  tip.textContent = source.dataset.tip;
  tip.style.left = "0";
  const box = source.getBoundingClientRect();
  const above = box.top - tip.offsetHeight - 6;
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${scrollX + Math.max(Math.min(box.left, rightmost), 0)}px`;
  tip.style.top = `${scrollY + (above > 0 ? above : box.bottom + 6)}px`;
}

// A calendar is one stop for Tab. Within it, the arrow keys, Home and End move from hour to hour.
function moveFocus(event) {
  if (event.key === "Escape") document.getElementById("tip").hidden = true;
  const grid = event.target.closest(".calendar");
  if (!grid || event.altKey || event.metaKey) return;
  const rows = [...grid.querySelectorAll("[role=row]")].map((row) => [...row.querySelectorAll("[data-tip]")]);
  const row = rows.findIndex((cells) => cells.includes(event.target));
  const column = rows[row].indexOf(event.target);
  const [toRow, toColumn] = {
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    Home: [row, 0],
    End: [row, rows[row].length - 1],
  }[event.key] ?? [];
  if (toRow === undefined) return;
  event.preventDefault();
  const next = rows[toRow]?.[toColumn];
  if (!next) return;
  grid.querySelector('[tabindex="0"]').tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

document.querySelectorAll("[data-chart]").forEach(startChart);
for (const button of document.querySelectorAll("[data-file]")) {
  button.addEventListener("click", () => download(button));
}
document.addEventListener("pointerover", showTip);
document.addEventListener("focusin", showTip);
document.addEventListener("keydown", moveFocus);
