// The nodes whose contacts have changed.

const fullName = (id, side) => (side ? `${id} (${side})` : id);

/** `nameOf` makes a mover's first cell, which the animation turns into a button. */
function showMovers(nameOf = clipped) {
  const SHOWN = 5;
  const some = (ids, count) => {
    const named = ids.slice(0, SHOWN).flatMap((id, i) => (i ? [", ", clipped(id)] : [clipped(id)]));
    const rest = count > SHOWN ? ` and ${figure(count - SHOWN)} more` : count ? "" : "none";
    return html("span", { class: "words" }, ...named, rest);
  };
  const cells = ({ node, side, since, deviations, gained, lost, gained_count, lost_count }) => [
    nameOf(fullName(node, side)),
    since,
    deviations.toFixed(1),
    some(gained, gained_count),
    some(lost, lost_count),
  ];
  if (data.movers.length) fillCards($("movers"), ["node", "since", "deviations", "gained", "lost"], data.movers.map(cells));
}

showMovers();
