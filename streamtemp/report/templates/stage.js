// The canvas on which the nodes move, with its pan and zoom.

class Stage {
  time = 0; // In frames, with a fraction between two.
  dots = [];

  /** `frames` holds, for each frame, a Map from a node's number to its x, y, group and activity. */
  constructor(canvas, frames) {
    Object.assign(this, { canvas, frames, extent: { x: 0, y: 0 } });
    for (const frame of frames) {
      for (const { x, y } of frame.values()) this.extent = { x: Math.max(this.extent.x, x), y: Math.max(this.extent.y, y) };
    }
    this.resetView();
  }

  resetView() {
    this.view = { x: this.extent.x / 2, y: this.extent.y / 2, zoom: 1 };
  }

  /** Put a point in the middle, close enough to see its neighbours. */
  focus({ x, y }) {
    this.view = { x, y, zoom: Math.max(this.view.zoom, 2) };
  }

  pan(across, down) {
    this.view.x -= across / this.scale;
    this.view.y -= down / this.scale;
  }

  /** The point under the pointer, or else the middle, stays where it is. */
  zoom(factor, { offsetX = this.centre.x, offsetY = this.centre.y } = {}) {
    const zoom = Math.min(Math.max(this.view.zoom * factor, 1), 40);
    const shift = this.view.zoom / zoom - 1;
    this.pan((offsetX - this.canvas.clientWidth / 2) * shift, (offsetY - this.canvas.clientHeight / 2) * shift);
    this.view.zoom = zoom;
    if (zoom === 1) this.resetView();
  }

  dotAt({ offsetX, offsetY }) {
    const distance = ({ x, y }) => Math.hypot(x - offsetX, y - offsetY);
    return this.dots.filter((dot) => distance(dot) < 10).sort((a, b) => distance(a) - distance(b))[0];
  }

  /** `style` gives a dot's `colour`, whether it is `lit`, and whether its node is a `square`. */
  draw(style, trails) {
    const { canvas } = this;
    const [width, height, pen] = [canvas.clientWidth, canvas.clientHeight, canvas.getContext("2d")];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio }); // Also clears it.
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.scale = this.view.zoom * Math.min((width - 40) / (this.extent.x || 1), (height - 30) / (this.extent.y || 1));
    this.centre = { x: width / 2, y: height / 2 };

    const [before, after] = [Math.floor, Math.ceil].map((round) => this.frames[round(this.time)]);
    const share = this.time % 1;
    this.dots = [...new Set([...before.keys(), ...after.keys()])].map((node) => {
      const [from, to] = [before.get(node) ?? after.get(node), after.get(node) ?? before.get(node)];
      const at = this.onScreen({ x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share });
      const presence = before.has(node) * (1 - share) + after.has(node) * share;
      return { ...(share < 0.5 ? from : to), ...at, node, presence };
    });

    const radius = Math.min(Math.max(Math.min(width, 1.6 * height) / 10 / Math.sqrt(this.frames.at(-1).size), 1.8), 7) * this.view.zoom ** 0.25;
    for (const dot of this.dots) {
      const { colour, lit, square } = style(dot);
      pen.globalAlpha = dot.presence * (!lit ? 0.08 : dot.active ? 0.95 : 0.5);
      pen.fillStyle = colour;
      pen.beginPath();
      if (square) pen.rect(dot.x - 0.9 * radius, dot.y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
      else pen.arc(dot.x, dot.y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
    for (const dot of this.dots) if (trails.has(dot.node)) this.drawTrail(pen, dot, radius, style, trails.get(dot.node));
  }

  onScreen({ x, y }) {
    return { x: this.centre.x + (x - this.view.x) * this.scale, y: this.centre.y + (y - this.view.y) * this.scale };
  }

  drawTrail(pen, dot, radius, style, name) {
    const colours = getComputedStyle(this.canvas);
    const past = this.frames.slice(0, Math.floor(this.time) + 1).flatMap((frame) => frame.get(dot.node) ?? []);
    Object.assign(pen, { globalAlpha: 0.55, strokeStyle: colours.color, lineWidth: 1.3, lineJoin: "round" });
    pen.beginPath();
    for (const { x, y } of [...past.map((point) => this.onScreen(point)), dot]) pen.lineTo(x, y);
    pen.stroke();

    Object.assign(pen, { globalAlpha: 1, lineWidth: 2, fillStyle: style(dot).colour });
    pen.beginPath();
    pen.arc(dot.x, dot.y, radius + 2.5, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();

    const flipped = dot.x > 1.6 * this.centre.x;
    const text = [name.length > 24 ? `${name.slice(0, 23)}…` : name, dot.x + (flipped ? -1 : 1) * (radius + 7), dot.y + 4];
    Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: flipped ? "right" : "left" });
    Object.assign(pen, { lineWidth: 4, strokeStyle: colours.getPropertyValue("--card"), fillStyle: colours.color });
    pen.strokeText(...text);
    pen.fillText(...text);
  }
}
