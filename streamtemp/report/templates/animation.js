// The animation's controls: time, colours, search, trails and the view.

function animate({ nodes, labels, frames, others }) {
  const FRAME_MS = 450;
  const [KEYS, OFFERED] = [24, 8];
  const pointsOf = ({ nodes, places, groups, active }) =>
    new Map(nodes.map((node, i) => [node, { x: places[2 * i], y: places[2 * i + 1], group: groups[i], active: active[i] }]));
  const stage = new Stage($("stage"), frames.map(pointsOf));
  const last = frames.length - 1;
  const finder = new NodeSearch(nodes, others);
  const { names } = finder;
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

  function moverName(name) {
    const node = names.indexOf(name);
    if (node < 0) return html("span", {}, clipped(name), " ", html("small", {}, "not drawn"));
    const pick = () => {
      if (trails.has(node)) return toggle(node);
      goTo([node]);
      $("nodes").scrollIntoView({ block: "nearest" });
    };
    return button(trails.has(node), pick, clipped(name));
  }

  function refresh() {
    const chips = [...trails].map(([node, name]) => button(true, () => toggle(node), clipped(name), " ×"));
    $("chosen").replaceChildren(...chips);
    showKeys();
    showMovers(moverName);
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
    const text = $("search").value.trim();
    const { meant, like, note } = text ? finder.find(text) : { meant: [], like: [], note: "" };
    const offers = like.slice(0, OFFERED).map((node) => button(false, () => goTo([node]), clipped(names[node])));
    matches = meant.length || like.length ? new Set([...meant, ...like]) : null;
    $("found").replaceChildren(note, ...offers, like.length > OFFERED ? ` and ${like.length - OFFERED} more` : "");
    draw();
    return meant;
  }

  /** Give some nodes a trail, and bring the first into view, at a time when it is drawn. */
  function goTo(picked) {
    for (const node of picked) trails.set(node, names[node]);
    const holds = (frame) => frame.has(picked[0]);
    const now = Math.round(stage.time);
    pause();
    seek(holds(stage.frames[now]) ? now : stage.frames.findLastIndex(holds));
    stage.focus(stage.frames[stage.time].get(picked[0]));
    [$("search").value, singled] = ["", null];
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
    const meant = event.key === "Enter" ? search() : [];
    if (meant.length) goTo(meant);
  };
  const views = { "zoom-in": () => stage.zoom(1.6), "zoom-out": () => stage.zoom(1 / 1.6), reset: () => stage.resetView() };
  for (const [id, change] of Object.entries(views)) {
    $(id).onclick = () => {
      change();
      draw();
    };
  }
  $("colouring").onchange = refresh;
  addEventListener("resize", draw);
  onReturn(() => {
    seek($("time").valueAsNumber);
    search();
    refresh();
  });

  $("time").max = last;
  $("time").disabled = $("play").disabled = last === 0;
  seek(last);
  refresh();
}

if (data.scene) animate(data.scene);
