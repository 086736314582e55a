// Accuracy, time and memory, with a bar for each model.

function barChart(holder, bars) {
  const [width, pitch] = [holder.clientWidth, 38];
  const longest = Math.max(...bars.map(({ value, margin }) => value + (margin ?? 0))) || 1;
  const x = (value) => (Math.max(value, 0) / longest) * width;
  const chart = svg("svg", { width, height: pitch * bars.length });
  bars.forEach(({ value, margin, text }, i) => {
    const y = pitch * i + 26;
    chart.append(
      svg("text", { y: y - 12 }, data.models[i]),
      svg("text", { x: width, y: y - 12, "text-anchor": "end" }, text ?? figure(value)),
      svg("rect", { y: y - 7, width: Math.max(x(value), 1), height: 14, rx: 2, fill: colourOf(i) }),
    );
    if (margin) chart.append(svg("line", { class: "whisker", x1: x(value - margin), x2: x(value + margin), y1: y, y2: y }));
  });
  place(holder, chart);
}

keepDrawn(() => {
  $("accuracy-measure").textContent = ["measure", "task"].map((id) => $(id).selectedOptions[0].text).join(", ");
  const standings = data.summary[metric()];
  barChart($("accuracy"), standings.map((one) => ({ value: one.mean ?? 0, margin: one.margin, text: withMargin(one) })));
  barChart($("seconds"), data.costs.map((cost) => ({ value: cost.learn_seconds + cost.score_seconds })));
  barChart($("memory"), data.costs.map((cost) => ({ value: cost.state_bytes / 1e6 })));
});
