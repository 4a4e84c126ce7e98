// Lays out a small graph in layers, from top to bottom.

const BOX = { width: 168, height: 42 };
const GAP = { across: 16, down: 30 };

/** Topological order. A cycle is broken at its first node. */
function sorted(ids, edges) {
  const waiting = new Map(ids.map((id) => [id, 0]));
  for (const edge of edges) waiting.set(edge.to, waiting.get(edge.to) + 1);
  const order = [];
  while (waiting.size) {
    const left = [...waiting.keys()];
    const next = left.find((id) => waiting.get(id) === 0) ?? Math.min(...left);
    waiting.delete(next);
    order.push(next);
    for (const { from, to } of edges) if (from === next && waiting.has(to)) waiting.set(to, waiting.get(to) - 1);
  }
  return order;
}

/** Each node's layer: just above its first consumer, so that a constant is drawn next to its use. */
function depths(order, edges) {
  const depth = new Map();
  for (const id of order) {
    const above = edges.filter((edge) => edge.to === id && depth.has(edge.from));
    depth.set(id, Math.max(0, ...above.map((edge) => depth.get(edge.from) + 1)));
  }
  for (const id of [...order].reverse()) {
    const below = edges.filter((edge) => edge.from === id && depth.get(edge.to) > depth.get(id));
    if (below.length) depth.set(id, Math.min(...below.map((edge) => depth.get(edge.to))) - 1);
  }
  return depth;
}

/** Puts each point as near to its neighbours as it can be without overlap, by pooling those that collide. */
function arrange(layer, neighboursOf) {
  for (const point of layer) {
    const near = neighboursOf(point);
    point.desired = near.length ? near.reduce((sum, other) => sum + other.x, 0) / near.length : point.x;
  }
  layer.sort((a, b) => a.desired - b.desired);
  const pools = [];
  let end = 0;
  for (const point of layer) {
    point.offset = end + point.width / 2;
    end += point.width + GAP.across;
    let pool = { points: [point], sum: point.desired - point.offset };
    const mean = ({ points, sum }) => sum / points.length;
    while (pools.length && mean(pools.at(-1)) > mean(pool)) {
      const last = pools.pop();
      pool = { points: last.points.concat(pool.points), sum: last.sum + pool.sum };
    }
    pools.push(pool);
  }
  for (const { points, sum } of pools) for (const point of points) point.x = sum / points.length + point.offset;
}

/** Gives the centre of each node, the points that each edge passes, and the size of the whole. */
function layOut(ids, edges) {
  const depth = depths(sorted(ids, edges), edges);
  const layers = [];
  const add = (row, width) => {
    const point = { x: 0, y: GAP.down + BOX.height / 2 + row * (BOX.height + GAP.down), width, above: [], below: [] };
    (layers[row] ??= []).push(point);
    return point;
  };
  const places = new Map(ids.map((id) => [id, add(depth.get(id), BOX.width)]));
  const routes = edges.map((edge) => {
    const [top, bottom] = [edge.from, edge.to].sort((a, b) => depth.get(a) - depth.get(b));
    const route = [places.get(top)];
    for (let row = depth.get(top) + 1; row < depth.get(bottom); row++) route.push(add(row, 0));
    route.push(places.get(bottom));
    for (let step = 1; step < route.length; step++) {
      route[step].above.push(route[step - 1]);
      route[step - 1].below.push(route[step]);
    }
    return top === edge.from ? route : route.reverse();
  });
  const rows = layers.filter(Boolean);
  for (let sweep = 0; sweep < 8; sweep++) {
    for (const layer of rows) arrange(layer, (point) => point.above);
    for (const layer of [...rows].reverse()) arrange(layer, (point) => point.below);
  }
  for (let sweep = 0; sweep < 8; sweep++) for (const layer of rows) arrange(layer, (it) => it.above.concat(it.below));
  const margin = BOX.width / 2 + GAP.across;
  const left = Math.min(...rows.map((layer) => layer[0].x)) - margin;
  for (const layer of rows) for (const point of layer) point.x -= left;
  const width = Math.max(...rows.map((layer) => layer.at(-1).x)) + margin;
  return { places, routes, width, height: GAP.down + layers.length * (BOX.height + GAP.down) };
}
