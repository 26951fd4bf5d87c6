"use strict";
// Drawing, zooming and saving the figures of report/figures.py.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const DAY_MS = 86400000;
const LEAST_MARGIN_MS = 20 * DAY_MS; // on each side of the days that are zoomed to
const LEGEND_PX = 50; // a taller legend, as on a phone, adds to the height and does not squeeze the panels
const PRINT_WIDTH = 680; // the body's, in page.css

async function draw(plots, figures, clicked) {
  const touch = matchMedia("(pointer: coarse)").matches; // a finger on a figure should scroll the page
  const config = { responsive: true, displayModeBar: false, showTips: false, ...(touch && { doubleClick: false }) };
  for (const [i, plot] of plots.entries()) {
    if (!plot.isConnected) return;
    const { title, ...layout } = figures[i].layout; // the heading above it can wrap
    await Plotly.newPlot(plot, figures[i].data, { ...layout, ...(touch && { dragmode: false }) }, config);
    if (!plot.isConnected) return;
    plot.on("plotly_click", ({ points }) => clicked(points));
    const excess = (plot.querySelector(".legend .bg")?.getBBox().height ?? 0) - LEGEND_PX;
    if (excess > 0) await Plotly.relayout(plot, { height: layout.height + excess });
    await new Promise((resume) => setTimeout(resume));
  }
}

const milliseconds = (day) => (typeof day === "string" ? Date.parse(day.slice(0, 10)) : day);

// For each y axis of a figure over dates, the range of the values between two moments.
function rangesBetween(plot, from, to) {
  const ends = new Map();
  for (const trace of plot.data.filter((one) => one.meta !== "backdrop" && one.visible !== "legendonly")) {
    const axis = (trace.yaxis ?? "y").replace("y", "yaxis");
    const scaled = plot.layout[axis].type === "log" ? Math.log10 : Number;
    const start = milliseconds(trace.x0);
    let [low, high] = ends.get(axis) ?? [Infinity, -Infinity];
    trace.y.forEach((y, i) => {
      const at = trace.x ? milliseconds(trace.x[i]) : start + i * trace.dx;
      if (y !== null && at >= from && at <= to) [low, high] = [Math.min(low, scaled(y)), Math.max(high, scaled(y))];
    });
    if (low <= high) ends.set(axis, [low, high]);
  }
  return [...ends].map(([axis, [low, high]]) => {
    const margin = 0.08 * (high - low || Math.abs(high) || 1);
    return [`${axis}.range`, [low - margin, high + margin]];
  });
}

// Show these days with some around them, and fit each y axis to what is then in view.
async function zoom(figure, first, last) {
  const plot = figure.querySelector(".plot");
  const margin = Math.max(LEAST_MARGIN_MS, (last - first) / 2);
  const [from, to] = [first - margin, last + margin];
  plot.whole ??= Object.entries(plot.layout).flatMap(([key, axis]) =>
    /^[xy]axis/.test(key) ? [[`${key}.range`, [...axis.range]]] : [],
  );
  const days = [from, to].map((moment) => new Date(moment).toISOString().slice(0, 10));
  const ranges = [...plot.whole, ["xaxis.range", days], ...rangesBetween(plot, from, to)];
  await Plotly.relayout(plot, structuredClone(Object.fromEntries(ranges)));
  figure.querySelector(".unzoom").hidden = false;
  figure.scrollIntoView({ block: "nearest" });
}

async function unzoom(figure) {
  const plot = figure.querySelector(".plot");
  await Plotly.relayout(plot, structuredClone(Object.fromEntries(plot.whole)));
  figure.querySelector(".unzoom").hidden = true;
  figure.querySelector(".save").focus({ preventScroll: true });
}

function save(figure) {
  const plot = figure.querySelector(".plot");
  const heading = figure.querySelector("h3");
  const filename = heading.textContent.match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "figure";
  const layout = { ...plot.layout, title: { text: heading.innerHTML } }; // escaped, as Plotly needs it
  const size = { width: Math.max(plot.clientWidth, PRINT_WIDTH), height: plot.layout.height + 30 };
  Plotly.downloadImage({ data: plot.data, layout }, { format: "svg", filename, ...size });
}

const resize = (width) => all(".js-plotly-plot").forEach((plot) => Plotly.relayout(plot, { width }));
addEventListener("beforeprint", () => resize(PRINT_WIDTH));
addEventListener("afterprint", () => resize(null));
