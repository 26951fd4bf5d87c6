"use strict";
// Compares a machine with each day's steps, which report/morning.py has from the rules.
const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const { obstacles, signs, most } = settings;
const [language, choice, weight, pressure, tyres] = ["language", "choice", "weight", "pressure", "tyres"].map(byId);
const DAY_MS = 86_400_000;
const LOOK_BACK_DAYS = 30; // a page this old is an example or a record, and passes for nobody's morning page
let stations = [], map = null, lookingBack = false;

// Words

const said = () => settings.words[language.value];
const say = (key, values = {}) => said()[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
const local = (number) => String(number).replace(".", said().point);
const tenths = (count) => local((count / 10).toFixed(1));

function dayName(day, later, parts) {
  const locale = language.value === "en" ? "en-GB" : language.value;
  return new Date(Date.parse(day) + later * DAY_MS).toLocaleDateString(locale, { timeZone: "UTC", ...parts });
}
const fullDate = (day) => dayName(day, 0, { dateStyle: "long" });
const shortDate = (later) => dayName(settings.day, later, { weekday: "short", day: "numeric", month: "short" });

// Strings among the children become text, never markup.
function filled(node, attributes, ...children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.replaceChildren(...children);
  return node;
}
const html = (tag, ...content) => filled(document.createElement(tag), ...content);
const svg = (tag, ...content) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...content);

// The machine and its answers

function entered(input) {
  const text = input.value.trim().replace(",", ".");
  const value = /^\d*\.?\d*$/.test(text) ? Number(text) : NaN;
  return value > 0 && value <= most[input.id] ? value : NaN;
}

// Its weight times its pressure, or NaN.
const load = () => (choice.value === "lightest" ? 0 : entered(weight) * entered(pressure));

function answerOn(station, later) {
  const [margin, least] = station.demands[Number(tyres.checked)];
  const needed = Math.max(load() * settings.factor + margin, least);
  if (Number.isNaN(needed)) return { answer: "unknown", why: say("no_machine") };
  const [, answer, obstacle, suction] = station.days[later][2].find(([upTo]) => needed <= (upTo ?? Infinity));
  const names = obstacle === obstacles.NOT_ACCOUNTED_FOR && station.missing ? `: ${station.missing}` : "";
  return { answer, why: figures(answer, obstacle, suction, needed) || said().obstacles[obstacle] + names };
}

// As `_figures` in report/morning.py.
function figures(answer, obstacle, suctionKpa, neededKpa) {
  const enough = answer === "yes";
  if (suctionKpa === null || (suctionKpa >= neededKpa) !== enough) return "";
  const needed = Math.ceil(10 * neededKpa - 1e-6), rounded = Math.floor(10 * suctionKpa + 1e-6);
  const suction = enough ? Math.max(rounded, needed) : Math.min(rounded, needed - 1);
  const wording = obstacle === obstacles.MAY_BE_WET ? "doubtful_figures" : "figures";
  return say(wording, { suction: tenths(suction), needed: tenths(needed) });
}

// Drawing

const badge = (answer) => html("em", { class: answer }, say(answer));
const stripDays = () => [...(stations[0]?.days.keys() ?? [])].slice(1, 1 + settings.stripDays);

function drawStation(station, dates) {
  const { answer, why } = answerOn(station, 0);
  const strip = stripDays().map((later) => {
    const { answer } = answerOn(station, later);
    return html("i", { class: answer, role: "img", "aria-label": `${dates[later]}: ${say(answer)}` }, signs[answer]);
  });
  const [summary, days] = station.node.children;
  summary.replaceChildren(
    badge(answer), html("b", {}, station.name), html("span", { class: "strip" }, ...strip), html("small", {}, why),
  );
  days.replaceChildren(...(station.node.open ? details(station, dates) : []));
}

function details(station, dates) {
  const lines = station.days.map(([source, rain], later) => {
    const { answer, why } = answerOn(station, later);
    const wet = rain === null ? say("rain_unknown") : say("rain", { mm: tenths(10 * rain) });
    const heading = html("span", {}, html("b", {}, dates[later]), ` · ${wet} · ${said().sources[source]}`);
    return html("div", { class: "line" }, badge(answer), heading, html("small", {}, why));
  });
  const read = station.lastReading ? say("last_reading", { day: fullDate(station.lastReading) }) : "";
  const clay = station.clay === null ? say("clay_unknown") : say("clay", { clay: local(Math.ceil(10 * station.clay) / 10) });
  const href = `${settings.chartsFile}#site=${encodeURIComponent(station.sensor)}`;
  return [...lines, html("p", {}, `${read} ${clay} `, html("a", { href }, say("charts")))];
}

function drawMap() {
  const marks = map.marks.map(([place, x, y, label]) => {
    const station = stations[place], { answer } = answerOn(station, 0);
    const mark = svg(
      "g", { class: answer },
      svg("title", {}, `${station.name}: ${say(answer)}`),
      svg("circle", { cx: x, cy: y, r: map.radius }),
      svg("text", { x, y }, signs[answer]),
      label ? svg("text", { x: label[0], y: label[1] }, station.name) : "",
    );
    mark.onclick = () => {
      station.node.open = true;
      station.node.scrollIntoView();
    };
    return mark;
  });
  const [distance, length] = map.scale, foot = map.height - 7;
  const layer = (answer) => marks.filter((mark) => mark.matches(`.${answer}`));
  filled(
    document.querySelector("svg"), { viewBox: `0 0 ${map.width} ${map.height}` },
    ...Object.entries(map.lines).map(([kind, d]) => svg("path", { class: kind, d })),
    svg("path", { d: `M16 ${foot - 4}v4h${length}v-4` }),
    svg("text", { x: 16 + length / 2, y: foot - 11 }, distance),
    ...["yes", "unknown", "no"].flatMap(layer), // where marks overlap, a yes hides no other answer
  );
}

function drawAnswers() {
  const lightest = choice.value === "lightest";
  byId("entry").hidden = lightest;
  for (const input of [weight, pressure]) input.setAttribute("aria-invalid", Number.isNaN(entered(input)));
  const hint = lightest ? "lightest_only" : Number.isNaN(load()) ? "invalid" : choice.value === "own" ? "" : "typical";
  byId("hint").textContent = hint && say(hint, most);
  const dates = stations[0]?.days.map((_, later) => shortDate(later));
  const weekdays = stripDays().map((later) => html("span", {}, dates[later].slice(0, 2)));
  const strip = html("span", { class: "strip", title: say("ahead") }, ...weekdays);
  byId("heads").replaceChildren(html("b", {}, shortDate(0)), strip);
  for (const station of stations) drawStation(station, dates);
  if (map) drawMap();
}

function drawWords() {
  document.documentElement.lang = language.value;
  document.title = `${say("title")} ${settings.day}`;
  document.querySelector("time").textContent = fullDate(settings.day);
  const values = { day: fullDate(settings.day), names: settings.missing };
  for (const node of document.querySelectorAll("[data-say]")) node.textContent = say(node.dataset.say, values);
  byId("rules").replaceChildren(...said().rules.map((paragraph) => html("p", {}, paragraph)));
  const chosen = choice.value || (settings.machine ? "own" : "lightest");
  const common = settings.common.map(([key, tonnes], value) =>
    html("option", { value }, `${said().machines[key]}, ${local(tonnes)} t`),
  );
  filled(
    choice, { "aria-label": say("machine") },
    ...(settings.machine ? ["own"] : ["lightest", "own"]).map((value) => html("option", { value }, say(value))),
    html("optgroup", { label: say("common") }, ...common),
  ).value = chosen;
  language.setAttribute("aria-label", say("language"));
  checkDate();
}

// By the reader's calendar, also while the page is left open.
function checkDate() {
  const now = new Date();
  const age = (Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()) - Date.parse(settings.day)) / DAY_MS;
  const dated = byId("dated"), warning = say(age > 0 ? "expired" : "early", { day: fullDate(settings.day) });
  if (dated.textContent !== warning) dated.textContent = warning; // a screen reader announces each change
  dated.hidden = age === 0;
  document.body.classList.toggle("stale", age > 0);
  byId("answers").hidden = age > 0 && !lookingBack;
  byId("look-back").hidden = age < LOOK_BACK_DAYS || lookingBack;
}

// Events

function enter([tonnes, kgPerCm2, ordinaryTyres]) {
  [weight.value, pressure.value, tyres.checked] = [local(tonnes), local(kgPerCm2), Boolean(ordinaryTyres)];
}

document.querySelector("form").onsubmit = (event) => event.preventDefault();
document.querySelector("form").oninput = ({ target }) => {
  if (target !== choice) choice.value = "own";
  else if (choice.value === "lightest") enter(["", "", false]);
  else if (choice.value !== "own") enter(settings.common[choice.value].slice(1));
  drawAnswers();
};
language.oninput = () => {
  drawWords();
  drawAnswers();
};
byId("look-back").onclick = () => {
  lookingBack = true;
  checkDate();
};
setInterval(checkDate, 10_000);
document.addEventListener("visibilitychange", checkDate);

const preferred = navigator.languages.map((tag) => tag.split("-")[0].toLowerCase());
language.value = preferred.find((code) => code in settings.words) ?? "en";
language.hidden = false;
drawWords();
if (settings.machine) enter(settings.machine);

// A browser that cannot unpack keeps the list for the run's machine.
unpack(byId("packed")).then((data) => {
  ({ stations, map } = data);
  for (const station of stations) {
    station.node = html("details", {}, html("summary", { class: "line" }), html("div", { class: "days" }));
    station.node.ontoggle = () => drawStation(station, station.days.map((_, later) => shortDate(later)));
  }
  byId("stations").append(...stations.map((station) => station.node));
  drawAnswers();
  document.querySelector("figure").hidden = !map;
  byId("fixed").remove();
  byId("live").hidden = false;
  document.body.dataset.ready = "yes";
});
