// The incidents: a lane for each kind on the charts' own time axis, and a list.

const KINDS = { burst: colourOf(3), "fan-out": colourOf(1), swamped: colourOf(4) };

function drawTimeline(holder, incidents) {
  const [width, left, lane] = [holder.clientWidth, 62, 30];
  const kinds = Object.keys(KINDS);
  const bottom = lane * kinds.length;
  const chart = svg("svg", { width, height: bottom + 22, role: "img", "aria-label": "Incidents over time" });
  kinds.forEach((kind, i) => {
    const y = (i + 0.5) * lane;
    chart.append(svg("line", { class: "rule", x1: left, x2: width, y1: y, y2: y }), svg("text", { y: y + 4 }, kind));
  });
  chart.append(...timeAxis(left, width, bottom, 0));
  const bySize = [...incidents.entries()].sort(([, a], [, b]) => b.events - a.events); // Small marks go on top.
  for (const [i, { place, kind, time, events, message }] of bySize) {
    const mark = svg("circle", {
      class: "incident",
      cx: left + (place / data.curves.times.length) * (width - left),
      cy: (kinds.indexOf(kind) + 0.5) * lane,
      r: Math.min(2 + 2 * Math.log10(events + 1), lane / 2 - 1),
      fill: KINDS[kind],
    });
    mark.onpointermove = (event) => showTip(event, [`${time} · ${figure(events)} unusual events`, message]);
    mark.onpointerleave = (event) => showTip(event, null);
    mark.onclick = () => {
      const rows = [...$("incidents").rows];
      rows.forEach((own, number) => own.classList.toggle("picked", number === i + 1));
      rows[i + 1].scrollIntoView({ block: "nearest" });
    };
    chart.append(mark);
  }
  const meaning = key("dot", "an incident; a larger mark had more events. Click one to find it in the list");
  place(holder, chart, html("div", { class: "legend" }, meaning));
}

if (data.incidents.count) {
  const { shown } = data.incidents;
  keepDrawn(() => drawTimeline($("timeline"), shown));
  const cells = ({ time, kind, events, highest, message }) => [
    time,
    [swatch(KINDS[kind]), kind],
    figure(events),
    highest.toFixed(1),
    html("span", { class: "words" }, message),
  ];
  fillCards($("incidents"), ["time", "kind", "events", "deviations", "at first"], shown.map(cells));
}
