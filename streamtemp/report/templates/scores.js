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

function verdict(standings) {
  if (!standings[0].lead) return "No link of this kind has been scored yet.";
  const best = standings.findIndex(({ lead }) => lead.mean >= 0);
  const { lead } = standings[best];
  const doubt =
    lead.margin === null ? "too few windows to say whether that is chance"
    : lead.mean > lead.margin ? "a clear lead" : "that may be chance";
  return `${standings[best].name} leads ${lead.rival} by ${withMargin(lead)}: ${doubt}.`;
}

keepDrawn(() => {
  const standings = data.summary[metric()];
  const series = standings.map(({ name }, i) => scoreSeries(name, colourFor(name), data.curves.scores[metric()][i]));
  lineChart($("scores"), series, { height: 230, fromZero: false });
  $("summary").replaceChildren(
    row("th", "model", "all windows"),
    ...standings.map((one) => row("td", [swatch(colourFor(one.name)), clipped(one.name)], withMargin(one))),
  );
  $("verdict").textContent = verdict(standings);
});
