// Elements and SVG charts. Text only ever enters the page as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);

const PALETTE = [
  "#2f6fde", "#f08a24", "#2ca35a", "#dc3f4e", "#9560d6", "#1fb5c9",
  "#e569b8", "#9a6a43", "#b5b820", "#13786f", "#5d6678", "#8e1f5e",
];
const GREY = "#9aa3b0";
const colourOf = (number) => PALETTE[number] ?? `hsl(${(number * 137.5) % 360} 55% ${42 + (number % 3) * 12}%)`;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const swatch = (colour) => html("span", { class: "swatch", style: `background: ${colour}` });
const clipped = (text) => html("span", { class: "name", title: text }, text);
const row = (tag, ...cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, ...[cell].flat())));

const figure = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

function showTip(event, lines) {
  const tip = $("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map((line) => html("div", {}, ...[line].flat())));
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

/** A table whose rows become cards on a narrow screen, where each cell is labelled by its column. */
function fillCards(table, columns, rows) {
  const cells = (own) => own.map((cell, i) => html("td", { "data-label": columns[i] }, ...[cell].flat()));
  table.replaceChildren(row("th", ...columns), ...rows.map((own) => html("tr", {}, ...cells(own))));
}

/** A browser that comes back to the page may restore its controls, later than the script runs and without an event. */
function onReturn(draw) {
  addEventListener("pageshow", () => setTimeout(draw));
}

/** Draw now, and again whenever the page's width or the chosen metric changes. */
function keepDrawn(draw) {
  draw();
  onReturn(draw);
  addEventListener("resize", draw);
  for (const id of ["measure", "task"]) $(id).addEventListener("change", draw);
}

function place(holder, ...children) {
  holder.replaceChildren(...holder.querySelectorAll("h3"), ...children);
}

function roundTicks(low, high) {
  const rough = (high - low || 1) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step + 1e-9);
  const count = Math.max(Math.ceil(high / step - 1e-9) - first, 1);
  return Array.from({ length: count + 1 }, (_, i) => (first + i) * step);
}

/** The stretches of consecutive points that have a value. */
function runs(values) {
  const found = [];
  values.forEach((value, i) => {
    if (value === null) return;
    if (i === 0 || values[i - 1] === null) found.push([]);
    found.at(-1).push(i);
  });
  return found;
}

function pointName(i) {
  const { first, last, times } = data.curves;
  return `${times[i]} · ${first[i] === last[i] ? `window ${first[i]}` : `windows ${first[i]} to ${last[i]}`}`;
}

/** Label the points from `left` to `width` along a line, as many as have room. `at` is how far into its point a tick stands. */
function timeAxis(left, width, y, at = 0.5) {
  const { times } = data.curves;
  const [pitch, room] = [(width - left) / times.length, 6.5 * times.at(-1).length];
  const labels = [];
  for (let i = 0; i < times.length; i += Math.ceil((room + 30) / pitch)) {
    const x = left + (i + at) * pitch;
    if (x + room / 2 > width + 8 && labels.length) break;
    labels.push(svg("line", { class: "cursor", x1: x, x2: x, y1: y, y2: y + 4 }));
    labels.push(svg("text", { x: Math.max(x, room / 2), y: y + 16, "text-anchor": "middle" }, times[i]));
  }
  return labels;
}

const key = (kind, text) => html("span", {}, html("span", { class: `key ${kind}` }), text);

/** Each series has a name, a colour and values, and may have the bounds `low` and `high`. */
function lineChart(holder, series, { height = 170, fromZero = true } = {}) {
  const { times, drifts } = data.curves;
  const all = series.flatMap(({ values, low, high }) => [values, low ?? [], high ?? []].flat()).filter((value) => value !== null);
  if (!all.length) return place(holder, html("p", { class: "note" }, "Nothing to show yet."));

  const [width, left, top, bottom] = [holder.clientWidth, 42, 8, height - 22];
  const ticks = roundTicks(fromZero ? 0 : Math.min(...all), Math.max(...all));
  const pitch = (width - left) / times.length;
  const x = (i) => left + (i + 0.5) * pitch;
  const y = (value) => bottom - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (bottom - top);
  const path = (run, values) => run.map((i) => `${x(i).toFixed(1)},${y(values[i]).toFixed(1)}`).join("L");
  const upright = (i, kind) => svg("line", { class: kind, x1: x(i), x2: x(i), y1: top, y2: bottom });

  const chart = svg("svg", { width, height, role: "img", "aria-label": series.map(({ name }) => name).join(", ") });
  for (const tick of ticks) {
    chart.append(svg("line", { class: "rule", x1: left, x2: width, y1: y(tick), y2: y(tick) }));
    chart.append(svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, compact(tick)));
  }
  chart.append(...timeAxis(left, width, bottom));
  drifts.forEach((count, i) => count && chart.append(upright(i, "drift")));
  for (const { colour, values, low, high } of [...series].reverse()) {
    const pen = { stroke: colour, "stroke-linejoin": "round", "stroke-linecap": "round" };
    for (const run of runs(values)) {
      const alone = run.length === 1;
      if (low) {
        const d = `M${path(run, low)}L${path([...run].reverse(), high)}Z`;
        chart.append(svg("path", { ...pen, d, fill: colour, opacity: 0.16, "stroke-width": alone ? 4 : 0 }));
      }
      chart.append(svg("path", { ...pen, d: `M${path(run, values)}h0`, fill: "none", "stroke-width": alone ? 5 : 1.7 }));
    }
  }

  const cursor = chart.appendChild(svg("g"));
  chart.onpointermove = (event) => {
    const offset = event.clientX - chart.getBoundingClientRect().left - left;
    const i = Math.min(Math.max(Math.floor(offset / pitch), 0), times.length - 1);
    const lines = series.filter(({ values }) => values[i] !== null).map(({ name, colour, values, low, high }) => [
      swatch(colour),
      `${name}: ${figure(values[i])}${low ? ` (${figure(low[i])} to ${figure(high[i])})` : ""}`,
    ]);
    cursor.replaceChildren(upright(i, "cursor"));
    showTip(event, [pointName(i) + (drifts[i] ? " · drift alarm" : ""), ...lines]);
  };
  chart.onpointerleave = (event) => {
    cursor.replaceChildren();
    showTip(event, null);
  };
  const keys = series.length > 1 ? series.map(({ name, colour }) => html("span", {}, swatch(colour), name)) : [];
  if (series[0].low) keys.push(key("band", "95% interval"));
  if (series.some(({ values }) => runs(values).some((run) => run.length === 1))) keys.push(key("dot", "a lone window with a value"));
  if (drifts.some(Boolean)) keys.push(key("dashes", "drift alarm: the model's hit rate changed"));
  place(holder, chart, html("div", { class: "legend" }, ...keys));
}
