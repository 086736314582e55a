// Which nodes a typed text means.

function crc32(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (0xedb88320 & -(crc & 1));
  }
  return ~crc >>> 0;
}

class NodeSearch {
  /** `nodes` are the drawn ids and sides. `others` holds the checksums of all other ids, or is null if they are too many. */
  constructor(nodes, others) {
    this.ids = nodes.map(([id]) => id);
    this.names = nodes.map(([id, side]) => fullName(id, side));
    this.others = others === null ? null : new DataView(Uint8Array.from(atob(others), (char) => char.charCodeAt(0)).buffer);
  }

  isUndrawn(id) {
    const crc = crc32(id);
    for (let at = 0; at < (this.others?.byteLength ?? 0); at += 4) if (this.others.getUint32(at, true) === crc) return true;
    return false;
  }

  /** The nodes that are `meant`, if that is plain; those that are only `like` the text; and a `note` that says which. */
  find(text) {
    const where = (holds) => [...this.ids.keys()].filter(holds);
    const exact = where((node) => this.ids[node] === text || this.names[node] === text);
    if (exact.length) return { meant: exact, like: [], note: `Found ${text}. Press Enter to go to it.` };

    const like = where((node) => this.ids[node].toLowerCase().includes(text.toLowerCase()));
    like.sort((a, b) => this.ids[a].length - this.ids[b].length);
    const absent =
      this.isUndrawn(text) ? `${text} exists, but is not drawn: only the busiest nodes are.`
      : this.others === null ? `No drawn node is called ${text}. It may be one of those that are not drawn.`
      : `No node is called ${text}.`;
    return { meant: [], like, note: like.length ? `${absent} Ids that contain it:` : absent };
  }
}
