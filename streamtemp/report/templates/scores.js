// The chosen metric: every model's curve, its mean, and whether the lead is clear.

const metric = () => $("task").value + $("measure").value;
const withMargin = ({ mean, margin }) =>
  mean === null ? "–" : mean.toFixed(3) + (margin === null ? "" : ` ± ${margin.toFixed(3)}`);

function scoreSeries(name, colour, [values, low, high]) {
  return { name, colour, values, low, high };
}

function verdict(standings) {
  if (!standings[0].lead) return "No link of this kind has been scored yet.";
  const best = standings.findIndex(({ lead }) => lead.mean >= 0);
  const { lead } = standings[best];
  const doubt =
    lead.margin === null ? "too few windows to say whether that is chance"
    : lead.mean > lead.margin ? "a clear lead" : "that may be chance";
  return `${data.models[best]} leads ${lead.rival} by ${withMargin(lead)}: ${doubt}.`;
}

keepDrawn(() => {
  const standings = data.summary[metric()];
  const series = data.models.map((name, i) => scoreSeries(name, colourOf(i), data.curves.scores[metric()][i]));
  lineChart($("scores"), series, { height: 230, fromZero: false });
  $("summary").replaceChildren(
    row("th", "model", "all windows"),
    ...data.models.map((name, i) => row("td", [swatch(colourOf(i)), clipped(name)], withMargin(standings[i]))),
  );
  $("verdict").textContent = verdict(standings);
});
