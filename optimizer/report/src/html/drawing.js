// The data of `picture.rs`, and the picture around one node. A model's text only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [BEFORE, AFTER, BOTH, CONTROL] = [1, 2, 3, 4];
const STATUS = { "+": "added", "-": "removed", "~": "changed", "=": "unchanged" };
const MARK = { "+": "+ ", "-": "− ", "~": "~ ", "=": "" };
/** However large the graph, no more is drawn at once. */
const DRAWN = { nodes: 40, fan: 8, edges: 160 };

const statusOf = (id) => STATUS[data.signs[id]];
const sidesOf = (id) => ({ "+": AFTER, "-": BEFORE })[data.signs[id]] ?? BOTH;
const graphOf = (id) => data.graphs.find(([, end]) => id < end)[0];

function opOf(id, sides = BOTH) {
  const ops = [BEFORE, AFTER].map((side, index) => sides & side && data.op_names[data.ops[2 * id + index]]);
  return [...new Set(ops.filter(Boolean))].join(" → ");
}

/** For each node, where its edges start in `data.edges`. */
const edgesAt = data.names.map(() => []);
for (let at = 0; at < data.edges.length; at += 3) for (const end of [0, 1]) edgesAt[data.edges[at + end]].push(at);

function edgesOf(id, sides) {
  const edges = edgesAt[id].map((at) => ({ from: data.edges[at], to: data.edges[at + 1], flags: data.edges[at + 2] }));
  return edges.filter((edge) => edge.flags & sides).map((edge) => ({ ...edge, other: edge.from + edge.to - id }));
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("picture").namespaceURI, tag), attributes, children);

/** Breadth first. Control edges and high-degree nodes lead anywhere in the graph, so only the centre's are followed. */
function around(centre, sides) {
  const found = new Set([centre]);
  for (const id of found) {
    const followed = edgesOf(id, sides).filter((edge) => id === centre || !(edge.flags & CONTROL));
    const distance = (edge) => (edge.flags & CONTROL) * data.names.length + Math.abs(edge.other - centre);
    for (const end of ["from", "to"]) {
      const edges = followed.filter((edge) => edge[end] === id && !found.has(edge.other));
      if (edges.length > DRAWN.fan && id !== centre) continue;
      const nearest = edges.sort((a, b) => distance(a) - distance(b));
      for (const edge of nearest.slice(0, DRAWN.fan)) if (found.size < DRAWN.nodes) found.add(edge.other);
    }
  }
  return found;
}

function drawEdge({ flags }, route, sides) {
  const half = (Math.sign(route.at(-1).y - route[0].y) || 1) * (BOX.height / 2);
  let path = `M${route[0].x},${route[0].y + half}`;
  for (let step = 1; step < route.length; step++) {
    const [from, to] = [route[step - 1], route[step]];
    const middle = (from.y + to.y) / 2;
    path += `C${from.x},${middle} ${to.x},${middle} ${to.x},${to.y - half}`;
    path += step + 1 < route.length ? `v${2 * half}` : `m-4,${-half / 4}l4,${half / 4}l4,${-half / 4}`;
  }
  const status = sides === BOTH ? { [BEFORE]: "removed", [AFTER]: "added" }[flags & BOTH] : undefined;
  return svg("path", { d: path, class: `edge ${status ?? "unchanged"} ${flags & CONTROL ? "control" : ""}` });
}

function drawNode(id, { x, y }, hidden, sides) {
  const [op, name] = [MARK[data.signs[id]] + opOf(id, sides), data.names[id]].map((text) => [...text]);
  return svg(
    "g",
    { class: `node ${statusOf(id)}`, "data-id": id, transform: `translate(${x - BOX.width / 2},${y - BOX.height / 2})` },
    svg("title", {}, `${data.names[id]}\n${opOf(id)}, ${statusOf(id)}`),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text", { x: 8, y: 17, class: "op" }, op.length > 21 ? `${op.slice(0, 20).join("")}…` : op.join("")),
    svg("text", { x: 8, y: 33 }, name.length > 25 ? `…${name.slice(-24).join("")}` : name.join("")),
    svg("text", { x: BOX.width - 2, y: -3, class: "more" }, hidden ? `${hidden.toLocaleString("en")} more` : ""),
  );
}

/** Draws the nodes around `centre`, and gives their layout. */
function draw(centre, sides) {
  const ids = [...around(centre, sides)].sort((a, b) => a - b);
  const own = new Map(ids.map((id) => [id, edgesOf(id, sides)]));
  const inner = ids.flatMap((id) => own.get(id).filter((edge) => edge.to === id && own.has(edge.from)));
  const edges = inner.sort((a, b) => (a.flags & CONTROL) - (b.flags & CONTROL)).slice(0, DRAWN.edges);
  const layout = layOut(ids, edges);
  const hidden = (id) => own.get(id).length - edges.filter((edge) => edge.from === id || edge.to === id).length;
  const nodes = ids.map((id) => drawNode(id, layout.places.get(id), hidden(id), sides));
  nodes[ids.indexOf(centre)].classList.add("centre");
  byId("picture").setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
  byId("picture").replaceChildren(...edges.map((edge, at) => drawEdge(edge, layout.routes[at], sides)), ...nodes);
  return layout;
}
