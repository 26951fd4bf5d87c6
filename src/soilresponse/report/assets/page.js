"use strict";
// Tables and the choice of a site. The address is the one record of which site is shown.
const section = document.getElementById("sites");
const chooser = section?.querySelector("select");
const panel = document.getElementById("panel");
const packedPanels = all(".packed-panel");
const names = chooser ? [...chooser.options].map((option) => option.value) : [];
const places = new Map(names.map((name, place) => [name, place]));
let opening; // the site of an address that names none
let leading; // the table that was last filtered, sorted or chosen from; Next follows its rows
let latest; // the choice that may still fill the panel

const addressed = () => new URLSearchParams(location.hash.slice(1)).get("site");
const addressOf = (name) => new URL("#site=" + encodeURIComponent(name), location.href);
const siteRows = (root) => all("tr[data-site]", root).filter((row) => places.has(row.dataset.site));
const mark = (rows, isCurrent) => rows.forEach((row) => (row.ariaCurrent = isCurrent(row) ? "true" : null));

async function choose(place) {
  const mine = (latest = {});
  chooser.selectedIndex = place;
  section.ariaLabel = names[place];
  delete panel.dataset.site;
  count();
  const { html, figures } = await unpack(packedPanels[place]);
  if (latest !== mine) return;
  if (panel.contains(document.activeElement)) section.focus({ preventScroll: true });
  all(".plot", panel).forEach((plot) => Plotly.purge(plot));
  panel.innerHTML = html; // escaped when the page was written
  for (const row of siteRows(panel)) {
    if (row.dataset.site === names[place]) delete row.dataset.site; // it would lead nowhere
    else row.tabIndex = 0;
  }
  mark(siteRows(), (row) => row.dataset.site === names[place]);
  await draw(all(".plot", panel), figures, clicked);
  if (latest === mine) panel.dataset.site = names[place];
}

// Show what the address names. With `goThere`, the view and the keyboard's focus move to it.
async function follow(goThere) {
  const name = addressed();
  const unknown = document.getElementById("unknown");
  unknown.hidden = name === null || places.has(name);
  unknown.textContent = `This page has no site named ${name}. It shows ${opening} instead.`;
  history.replaceState("seen", "", unknown.hidden ? location.href : addressOf(opening));
  if (goThere && !section.querySelector(".chooser :focus")) section.focus({ preventScroll: true });
  await choose(places.get(name) ?? places.get(opening));
  if (goThere) section.scrollIntoView();
}

function visit(name) {
  if (!places.has(name)) return;
  if (name !== addressed()) history.pushState(null, "", addressOf(name));
  return follow(true);
}

const listed = () => (leading ? [...new Set(siteRows(leading).flatMap((row) => (row.hidden ? [] : row.dataset.site)))] : names);

function step(by) {
  const list = listed();
  const at = list.indexOf(chooser.value);
  visit(list.at(at < 0 ? Math.min(by, 0) : (at + by) % list.length));
}

function count() {
  const list = listed();
  const at = list.indexOf(chooser.value);
  const words = leading?.querySelector("input")?.value.trim();
  const which = words ? ` that match “${words}”` : leading ? " in the table" : "";
  section.querySelector("output").value = `${at < 0 ? "Not among the" : `${at + 1} of`} ${list.length}${which}`;
  all("[data-step]").forEach((button) => (button.disabled = !list.length));
}

function lead(element) {
  const table = element.closest(".table");
  if (!siteRows(table).length) return;
  leading = table;
  count();
}

function visitRow(row) {
  lead(row);
  visit(row.dataset.site);
}

const daysOf = (row) => row.dataset.days.split("/").map(milliseconds);

function zoomToRow(row) {
  const figure = panel.querySelector("figure");
  mark(all("tr[data-days]", panel), (other) => other === row);
  if (figure) zoom(figure, ...daysOf(row));
}

function clicked(points) {
  const flag = points.find((point) => point.data.meta === "flag");
  if (!flag) return visit(points[0].customdata);
  const day = milliseconds(flag.x);
  const row = all("tr[data-days]", panel).find((one) => daysOf(one)[0] <= day && day <= daysOf(one)[1]);
  return row ? zoomToRow(row) : zoom(panel.querySelector("figure"), day, day);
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
  lead(heading);
}

function filter(input) {
  const wanted = input.value.toLowerCase().split(/\s+/);
  for (const row of all("tbody tr", input.parentElement)) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !wanted.every((word) => text.includes(word));
  }
  lead(input);
}

// A link to a section leaves the address alone, which goes on naming the site that is shown.
function goToSection(event) {
  event.preventDefault();
  const heading = document.getElementById(event.target.getAttribute("href").slice(1));
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const row = target.closest("tr[tabindex]");
  if (target.closest("th")) sort(target.closest("th"));
  else if (row?.dataset.days) zoomToRow(row);
  else if (row) visitRow(row);
  else if (target.matches(".save")) save(target.closest("figure"));
  else if (target.matches(".unzoom")) unzoom(target.closest("figure"));
  else if (target.matches("nav a")) goToSection(event);
  else if (target.dataset.step) step(Number(target.dataset.step));
});
document.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.matches("tr") && target.click());
document.addEventListener("input", ({ target }) => (target === chooser ? visit(chooser.value) : filter(target)));

(async () => {
  const plots = all(".plot");
  if (chooser) {
    const rows = siteRows();
    rows.forEach((row) => (row.tabIndex = 0));
    opening = rows[0]?.dataset.site ?? names[0];
    // After Back the browser restores the view; a new address has no state yet, and is gone to.
    addEventListener("popstate", ({ state }) => follow(!state && addressed() !== null));
  }
  const overview = async () => draw(plots, await unpack(document.getElementById("packed-figures")), clicked);
  if (chooser && addressed() !== null) await follow(true).then(overview);
  else await overview().then(() => chooser && follow(false));
  document.body.dataset.ready = "yes";
})();
