"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const chooser = document.querySelector("#sites select");
const panel = document.getElementById("panel");
const packedPanels = all(".packed-panel");
const names = chooser ? [...chooser.options].map((option) => option.value) : [];
const places = new Map(names.map((name, place) => [name, place]));

async function draw(plots, figures) {
  const config = { responsive: true, displayModeBar: false, showTips: false };
  const touch = matchMedia("(pointer: coarse)").matches; // a finger on a figure should scroll the page
  for (const [i, plot] of plots.entries()) {
    if (!plot.isConnected) return;
    await Plotly.newPlot(plot, figures[i].data, { ...figures[i].layout, ...(touch && { dragmode: false }) }, config);
    plot.on("plotly_click", ({ points }) => visit(points[0].customdata));
    await new Promise((resume) => setTimeout(resume));
  }
}

async function choose(place) {
  chooser.selectedIndex = place;
  const { html, figures } = await unpack(packedPanels[place]);
  if (chooser.selectedIndex !== place) return;
  all(".plot", panel).forEach((plot) => Plotly.purge(plot));
  panel.innerHTML = html; // escaped when the page was written
  all("tr[tabindex]").forEach((row) => row.classList.toggle("chosen", row.dataset.site === names[place]));
  await draw(all(".plot", panel), figures);
  if (chooser.selectedIndex === place) panel.dataset.site = names[place];
}

async function visit(name) {
  if (!places.has(name)) return;
  history.replaceState(null, "", "#site=" + encodeURIComponent(name));
  await choose(places.get(name));
  document.getElementById("sites").scrollIntoView();
}

function sort(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  all("th", table).forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const words = new Intl.Collator("en", { numeric: true }).compare;
  const numeric = (cell) => cell.matches(".number") || /^[+-]\d/.test(cell.textContent); // intervals too
  const number = (cell) => (numeric(cell) ? parseFloat(cell.textContent.replace(/^<.*/, "0")) : NaN);
  const order = (a, b) =>
    !a.textContent - !b.textContent || // empty cells come last either way
    sign * (number(a) - number(b) || words(a.textContent, b.textContent));
  const cells = all("tbody tr", table).map((row) => row.cells[heading.cellIndex]);
  table.tBodies[0].append(...cells.sort(order).map((cell) => cell.parentElement));
}

function filter(input) {
  const wanted = input.value.toLowerCase().split(/\s+/);
  for (const row of all("tbody tr", input.parentElement)) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !wanted.every((word) => text.includes(word));
  }
}

function save(figure) {
  const plot = figure.querySelector(".plot");
  const title = `${panel?.contains(figure) ? chooser.value : ""} ${figure.querySelector("h3").textContent}`;
  const filename = title.match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "figure";
  Plotly.downloadImage(plot, { format: "svg", filename, width: plot.clientWidth, height: plot.clientHeight });
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sort(target.closest("th"));
  else if (target.closest("tr[tabindex]")) visit(target.closest("tr").dataset.site);
  else if (target.matches(".save")) save(target.closest("figure"));
  else if (target.dataset.step) visit(names.at((chooser.selectedIndex + Number(target.dataset.step)) % names.length));
});
document.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.matches("tr") && target.click());
document.addEventListener("input", ({ target }) => (target === chooser ? visit(chooser.value) : filter(target)));

const resize = (width) => all(".js-plotly-plot").forEach((plot) => Plotly.relayout(plot, { width }));
addEventListener("beforeprint", () => resize(680)); // the body's width in print
addEventListener("afterprint", () => resize(null));

(async () => {
  const plots = all(".plot");
  all("tr[data-site]").forEach((row) => places.has(row.dataset.site) && (row.tabIndex = 0));
  const first = document.querySelector("tr[tabindex]")?.dataset.site;
  const linked = new URLSearchParams(location.hash.slice(1)).get("site");
  if (chooser) await (places.has(linked) ? visit(linked) : choose(places.get(first) ?? 0));
  await draw(plots, await unpack(document.getElementById("packed-figures")));
  document.body.dataset.ready = "yes";
})();
