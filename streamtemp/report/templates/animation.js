// The animation's controls: time, colours, search, trails and the list of movers.

function animate({ nodes, labels, frames, movers }) {
  const FRAME_MS = 450;
  const KEYS = 24;
  const pointsOf = ({ nodes, places, groups, active }) =>
    new Map(nodes.map((node, i) => [node, { x: places[2 * i], y: places[2 * i + 1], group: groups[i], active: active[i] }]));
  const stage = new Stage($("stage"), frames.map(pointsOf));
  const last = frames.length - 1;
  const names = nodes.map(([id, side]) => (side ? `${id} (${side})` : id));
  const labelled = [...new Set(labels ?? [])].filter((label) => label !== null).sort();
  const labelColours = new Map(labelled.map((label, i) => [label, colourOf(i)]));
  const trails = new Map();
  let [matches, singled, playing] = [null, null, null];

  function kindOf(node, group) {
    if ($("colouring").value === "communities") return { name: `community ${group + 1}`, colour: colourOf(group) };
    return { name: labels[node] ?? "no label", colour: labelColours.get(labels[node]) ?? GREY };
  }

  function style({ node, group }) {
    const { name, colour } = kindOf(node, group);
    const lit = (!matches || matches.has(node)) && (singled === null || singled === name);
    return { colour, lit, square: nodes[node][1] === "dst" };
  }

  const draw = () => stage.draw(style, trails);

  function button(pressed, onclick, ...children) {
    return Object.assign(html("button", { "aria-pressed": pressed }, ...children), { onclick });
  }

  function showKeys() {
    const kinds = new Map();
    for (const [node, { group }] of stage.frames[Math.round(stage.time)]) {
      const kind = kindOf(node, group);
      kinds.set(kind.name, { ...kind, size: (kinds.get(kind.name)?.size ?? 0) + 1 });
    }
    if (!kinds.has(singled)) singled = null;
    const largest = [...kinds.values()].sort((a, b) => b.size - a.size).slice(0, KEYS);
    largest.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const keys = largest.map(({ name, colour, size }) => {
      const single = () => {
        singled = singled === name ? null : name;
        refresh();
      };
      return button(singled === name, single, swatch(colour), clipped(name), " ", html("small", {}, `(${size})`));
    });
    $("groups").replaceChildren(...keys, kinds.size > KEYS ? `and ${kinds.size - KEYS} more` : "");
  }

  function showMovers() {
    const rows = movers.map(({ node, frame, distance }) => {
      const [from, to] = [frame, last].map((i) => swatch(colourOf(stage.frames[i].get(node).group)));
      const change = $("colouring").value === "communities" ? [from, "→", to] : clipped(kindOf(node).name);
      const pick = button(trails.has(node), () => toggle(node), clipped(names[node]));
      return row("td", pick, change, `${frames[frame].window}`, distance.toFixed(2));
    });
    const kind = $("colouring").value === "communities" ? "community" : "label";
    const header = rows.length ? row("th", "node", kind, "since window", "1 − cos") : row("th", "No node has moved yet.");
    $("movers").replaceChildren(header, ...rows);
  }

  function refresh() {
    const chips = [...trails].map(([node, name]) => button(true, () => toggle(node), clipped(name), " ×"));
    $("chosen").replaceChildren(...chips);
    showKeys();
    showMovers();
    draw();
  }

  function toggle(node) {
    if (!trails.delete(node)) trails.set(node, names[node]);
    refresh();
  }

  function seek(time) {
    const [was, now] = [Math.round(stage.time), Math.round(time)];
    stage.time = time;
    $("time").value = now;
    $("moment").value = `${frames[now].time} · after window ${frames[now].window}`;
    if (now !== was) showKeys();
    draw();
  }

  function pause() {
    cancelAnimationFrame(playing);
    playing = null;
    $("play").textContent = "Play";
  }

  function play() {
    const began = performance.now() - (stage.time < last ? stage.time : 0) * FRAME_MS;
    $("play").textContent = "Pause";
    (function step() {
      seek(Math.min(Math.max(performance.now() - began, 0) / FRAME_MS, last));
      if (stage.time < last) playing = requestAnimationFrame(step);
      else pause();
    })();
  }

  function search() {
    const wanted = $("search").value.trim().toLowerCase();
    const found = [...nodes.keys()].filter((node) => names[node].toLowerCase().includes(wanted));
    matches = wanted ? new Set(found) : null;
    $("found").textContent = wanted ? `${found.length || "none"} found` : "";
    draw();
  }

  function followMatch() {
    const exact = [...matches].filter((node) => nodes[node][0] === $("search").value.trim());
    const picked = exact.length ? exact : [...matches].slice(0, 1);
    if (!picked.length) return;
    for (const node of picked) trails.set(node, names[node]);
    const holds = (frame) => frame.has(picked[0]);
    if (!holds(stage.frames[Math.round(stage.time)])) seek(stage.frames.findLastIndex(holds));
    $("search").value = "";
    search();
    refresh();
  }

  let dragged = 0;
  Object.assign(stage.canvas, {
    onpointerdown: () => (dragged = 0),
    onpointerleave: (event) => showTip(event, null),
    onpointermove(event) {
      const dot = event.buttons ? null : stage.dotAt(event);
      showTip(event, dot && [names[dot.node], [swatch(style(dot).colour), kindOf(dot.node, dot.group).name]]);
      if (!event.buttons) return;
      dragged += Math.hypot(event.movementX, event.movementY);
      stage.pan(event.movementX, event.movementY);
      draw();
    },
    onclick(event) {
      const dot = stage.dotAt(event);
      if (dot && dragged < 4) toggle(dot.node);
    },
    onwheel(event) {
      if (!event.ctrlKey && !event.metaKey) return; // A plain scroll belongs to the page.
      event.preventDefault();
      stage.zoom(Math.exp(-event.deltaY / 300), event);
      draw();
    },
  });
  $("play").onclick = () => (playing === null ? play() : pause());
  $("time").oninput = () => {
    pause();
    seek($("time").valueAsNumber);
  };
  $("search").oninput = search;
  $("search").onkeydown = (event) => {
    if (event.key === "Enter" && matches) followMatch();
  };
  $("colouring").onchange = refresh;
  addEventListener("resize", draw);

  $("time").max = last;
  $("time").disabled = $("play").disabled = last === 0;
  seek(last);
  refresh();
}

if (data.scene) animate(data.scene);
