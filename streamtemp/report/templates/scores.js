// The chosen metric: every model's curve, its mean, and whether the lead is clear.

// A served list has only some of the measures. Where the chosen one is lacking, the first is taken.
function metric() {
  for (const option of $("measure").options) option.disabled = !($("task").value + option.value in data.summary);
  if ($("measure").selectedOptions[0].disabled) $("measure").selectedIndex = 0;
  return $("task").value + $("measure").value;
}

const colourFor = (name) => (data.models.includes(name) ? colourOf(data.models.indexOf(name)) : GREY);
const withMargin = ({ mean, margin }) =>
  mean === null ? "–" : mean.toFixed(3) + (margin === null ? "" : ` ± ${margin.toFixed(3)}`);

function scoreSeries(name, colour, [values, low, high]) {
  return { name, colour, values, low, high };
}

const titled = ({ name, baseline }) => (baseline ? `${name} (baseline)` : name);

keepDrawn(() => {
  const standings = data.summary[metric()];
  const series = standings.map((one, i) => scoreSeries(titled(one), colourFor(one.name), data.curves.scores[metric()][i]));
  lineChart($("scores"), series, { height: 230, fromZero: false });
  $("summary").replaceChildren(
    row("th", "model", "all windows"),
    ...standings.map((one) => {
      const mark = one.baseline ? [" ", html("small", {}, "baseline")] : [];
      return row("td", [swatch(colourFor(one.name)), clipped(one.name), ...mark], withMargin(one));
    }),
  );
  $("verdict").replaceChildren(...data.verdicts[metric()].map((sentence) => html("p", {}, sentence)));
});
