// What the windows held, and how healthy the embedding was.

keepDrawn(() => {
  const { facts, scores } = data.curves;
  const lines = (id, named) =>
    lineChart($(id), Object.entries(named).map(([name, values], i) => ({ name, values, colour: colourOf(i) })));

  lines("novelty", { repeat: facts.links.map((links, i) => links - facts.new_links[i]), new: facts.new_links });
  lines("volume", { events: facts.events, "distinct pairs": facts.edges, "new nodes": facts.new_nodes });
  if (data.scene) {
    lines("rank", { "effective rank": facts.effective_rank });
    lines("moved", { movement: facts.moved });
  }

  const all = metric().replace("new_", "");
  const novel = all.replace(/^(served_)?/, "$1new_");
  $("novelty-measure").textContent = $("measure").selectedOptions[0].text;
  lineChart($("novelty-scores"), [
    scoreSeries("all links", colourOf(0), scores[all][0]),
    scoreSeries("new links", colourOf(1), scores[novel][0]),
  ]);
});

$("drifts").append(...data.curves.drifts.flatMap((count, i) => (count ? [html("li", {}, pointName(i))] : [])));
