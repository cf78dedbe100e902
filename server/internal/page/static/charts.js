// Draws four charts that share one span of time and one cursor.

import { $, el, update } from "./dom.js";
import { clock, millis, rounded, whole } from "./format.js";

const keptMs = 3600_000;
const gapMs = 5000; // Samples come every second. A line is not drawn across a longer silence.
const width = 1000, height = 100;

const charts = [
  { title: "Requests per second", format: rounded, least: 10, series: { reads: "reads", writes: "writes", txns: "txns of the ensemble" } },
  { title: "Mean latency", format: millis, least: 0.1, series: { readMs: "reads", writeMs: "writes" } },
  { title: "Sessions", format: whole, least: 10, series: { sessions: "in all", connections: "connections here" } },
  { title: "Watches", format: whole, least: 10, series: { watches: "on this server" } },
];

let samples = [];
let pointer; // Where the cursor is, from 0 at the left to 1; undefined for the latest values.

// addSamples keeps new samples. origin is when the server started, by this browser's clock, because
// the two clocks need not agree.
export function addSamples(fresh, origin) {
  for (const sample of fresh) samples.push({ ...sample, at: Math.max(origin + sample.at, samples.at(-1)?.at ?? 0) });
  samples = samples.filter((sample) => sample.at > Date.now() - keptMs);
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value * 0.9999);
}

// runs splits a series into the stretches in which it has values.
function runs(shown, key) {
  const all = [];
  shown.forEach((sample, i) => {
    if (sample[key] === undefined) return;
    if (shown[i - 1]?.[key] === undefined || sample.at - shown[i - 1].at > gapMs) all.push([]);
    all.at(-1).push(sample);
  });
  return all;
}

function lines(shown, key, index, x, top) {
  const point = (sample) => `${x(sample.at)} ${(height * (1 - sample[key] / top)).toFixed(1)}`;
  const parts = runs(shown, key).map((run) => [run, `M${run.map(point).join("L")}h0`]);
  return svg("g", { class: `series-${index}` },
    svg("path", { class: "area", d: parts.map(([run, line]) => `${line}V${height}H${x(run[0].at)}Z`).join("") }),
    svg("path", { class: "dots", d: parts.filter(([run]) => run.length === 1).map(([, line]) => line).join("") }),
    svg("path", { d: parts.map(([, line]) => line).join("") }));
}

function figure({ title, format, least, series }, { shown, chosen, from, to }) {
  const keys = Object.keys(series).filter((key) => key !== "txns" || shown.some((sample) => key in sample));
  const top = ceiling(Math.max(least, ...keys.flatMap((key) => shown.map((sample) => sample[key] ?? 0))));
  const x = (at) => (width * (at - from) / (to - from)).toFixed(1);
  const legend = keys.map((key, i) => el("span", "dim",
    el("b", `series-${i}`, chosen?.[key] === undefined ? "–" : format(chosen[key])), ` ${series[key]}`));
  const plot = svg("svg", { viewBox: `0 -1 ${width} ${height + 2}`, preserveAspectRatio: "none", "aria-hidden": true },
    svg("path", { class: "grid", d: [0, height / 2, height].map((y) => `M0 ${y}H${width}`).join("") }),
    ...keys.map((key, i) => lines(shown, key, i, x, top)),
    svg("path", { class: "cursor", d: pointer === undefined ? "" : `M${pointer * width} 0V${height}` }));
  return el("figure", "card", el("h3", "", title), el("p", "legend", ...legend),
    el("div", "plot", el("p", "", format(top)), plot, el("p", "", el("span", "", clock(from)), el("span", "", clock(to)))));
}

export function drawCharts() {
  // A short history is stretched over the whole width.
  const to = Date.now(), oldest = Math.min(samples[0]?.at ?? to, to - 60_000);
  const from = Math.max(to - $("span").value * 60_000, oldest);
  const shown = samples.filter((sample) => sample.at >= from - 1000);
  const wanted = from + (pointer ?? 1) * (to - from);
  const distance = (sample) => Math.abs(sample.at - wanted);
  const [chosen] = shown.filter((sample) => distance(sample) < gapMs).sort((a, b) => distance(a) - distance(b));
  update($("moment"), pointer === undefined ? "" : `at ${clock(chosen?.at ?? wanted)}`);
  update($("charts"), ...charts.map((chart) => figure(chart, { shown, chosen, from, to })));
}

function point(at) {
  pointer = at === undefined ? at : Math.min(Math.max(at, 0), 1);
  drawCharts();
}

$("span").onchange = drawCharts;
$("charts").onpointerleave = $("charts").onblur = () => point();
$("charts").onpointermove = (event) => {
  const box = event.target.closest(".plot")?.getBoundingClientRect();
  point(box && (event.clientX - box.left) / box.width);
};
$("charts").onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1 / 60, ArrowRight: 1 / 60 }[key];
  if (step) point((pointer ?? 1) + step);
  else if (key === "Escape") point();
};
