// Accuracy, time and memory, with a bar for each model.

function barChart(holder, bars) {
  const [width, pitch] = [holder.clientWidth, 38];
  const longest = Math.max(...bars.map(({ value, margin }) => value + (margin ?? 0))) || 1;
  const x = (value) => (Math.max(value, 0) / longest) * width;
  const chart = svg("svg", { width, height: pitch * bars.length });
  bars.forEach(({ name, baseline, value, margin, text }, i) => {
    const y = pitch * i + 26;
    chart.append(
      svg("text", { y: y - 12 }, titled({ name, baseline })),
      svg("text", { x: width, y: y - 12, "text-anchor": "end" }, text ?? figure(value)),
      svg("rect", { y: y - 7, width: Math.max(x(value), 1), height: 14, rx: 2, fill: colourFor(name) }),
    );
    if (margin) chart.append(svg("line", { class: "whisker", x1: x(value - margin), x2: x(value + margin), y1: y, y2: y }));
  });
  place(holder, chart);
}

keepDrawn(() => {
  const standings = data.summary[metric()];
  const models = data.summary.mrr.map(({ name, baseline }) => ({ name, baseline }));
  $("accuracy-measure").textContent = ["measure", "task"].map((id) => $(id).selectedOptions[0].text).join(", ");
  barChart($("accuracy"), standings.map((one) => ({ ...one, value: one.mean ?? 0, text: withMargin(one) })));
  barChart($("seconds"), data.costs.map((cost, i) => ({ ...models[i], value: cost.learn_seconds + cost.score_seconds })));
  barChart($("memory"), data.costs.map((cost, i) => ({ ...models[i], value: cost.state_bytes / 1e6 })));
});
