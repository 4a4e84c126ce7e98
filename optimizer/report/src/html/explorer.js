// The search, the list and the controls around the picture. The list makes only the rows that are in view.

const ROW_HEIGHT = 42;
const BINS = Math.min(240, data.names.length);
const [list, canvas] = [byId("list"), byId("canvas")];
const state = { matches: [], selected: 0, sides: BOTH, zoom: 0.85, statuses: new Set(Object.values(STATUS)), layout: null };
const searched = data.names.map((name, id) => `${name} ${opOf(id)}`.toLowerCase());
const counted = (count) => count.toLocaleString("en");

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const graphs = data.graphs.values();
  let [wanted, end] = [words, 0];
  state.matches = [];
  searched.forEach((text, id) => {
    while (id >= end) {
      const [title, last] = graphs.next().value;
      const place = title.startsWith("Function ") ? title.slice("Function ".length).toLowerCase() : "";
      [wanted, end] = [words.filter((word) => !place.includes(word)), last];
    }
    if (state.statuses.has(statusOf(id)) && wanted.every((word) => text.includes(word))) state.matches.push(id);
  });
  const omitted = data.omitted ? ` ${counted(data.omitted)} more are left out; grapline diff --all lists them.` : "";
  const total = counted(data.names.length);
  byId("count").textContent = `${counted(state.matches.length)} of ${total} changed nodes and neighbours.${omitted}`;
  byId("rows").style.height = `${state.matches.length * ROW_HEIGHT}px`;
  list.scrollTop = 0;
  const exact = state.matches.find((id) => data.names[id] === byId("search").value.trim());
  const first = words.length ? state.matches[0] : state.matches.find((id) => statusOf(id) === "changed");
  select(exact ?? first ?? state.matches[0] ?? state.selected);
}

function showRows() {
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 4);
  const rows = state.matches.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 8).map((id, index) => {
    const place = data.graphs.length > 1 ? ` · ${graphOf(id)}` : "";
    const row = html(
      "div",
      { class: `row ${statusOf(id)}`, role: "option", "aria-selected": id === state.selected, "data-id": id },
      html("div", { class: "tail", title: data.names[id] }, html("bdi", { dir: "ltr" }, data.names[id])),
      html("div", {}, html("b", {}, MARK[data.signs[id]] + opOf(id)), place),
    );
    row.style.top = `${(first + index) * ROW_HEIGHT}px`;
    return row;
  });
  const nothing = html("p", { class: "muted" }, "No changed node, nor a neighbour of one, matches.");
  byId("rows").replaceChildren(...(state.matches.length ? rows : [nothing]));
}

function showOverview() {
  const binOf = (id) => Math.floor((id * BINS) / data.names.length);
  const bins = Array.from({ length: BINS }, () => ({ unchanged: 0, removed: 0, changed: 0, added: 0, all: 0 }));
  for (const id of state.matches) for (const key of [statusOf(id), "all"]) bins[binOf(id)][key]++;
  const bars = bins.flatMap(({ all, ...counts }, x) => {
    // Even one match in thousands is tall enough to see.
    const scale = Math.max(25, Math.min(100, (100 * all * BINS) / (data.names.length - BINS / 2))) / all;
    let y = 100;
    return Object.entries(counts)
      .filter(([, count]) => count)
      .map(([status, count]) => svg("rect", { x, y: (y -= count * scale), width: 1, height: count * scale, class: status }));
  });
  byId("overview").setAttribute("viewBox", `0 0 ${BINS} 100`);
  byId("overview").replaceChildren(...bars, svg("path", { d: `M${binOf(state.selected) + 0.5},0v100` }));
}

function showDetails(id) {
  const SHOWN = 12;
  const links = (title, end) => {
    const others = [...new Set(edgesOf(id, state.sides).filter((edge) => edge[end] === id).map((edge) => edge.other))];
    const button = (other) => html("button", { class: statusOf(other), "data-id": other }, data.names[other]);
    const more = others.length > SHOWN ? `and ${counted(others.length - SHOWN)} more` : "";
    return others.length ? html("p", { class: "links" }, title, ...others.slice(0, SHOWN).map(button), more) : "";
  };
  byId("selected").replaceChildren(
    html("h3", {}, data.names[id]),
    html("p", { class: statusOf(id) }, html("b", {}, `${opOf(id)}, ${statusOf(id)}`), ` · ${graphOf(id)}`),
    html("ul", {}, ...(data.details[id] ?? []).map((detail) => html("li", {}, detail))),
    links("Reads", "to"),
    links("Read by", "from"),
  );
}

function zoomTo(zoom) {
  state.zoom = Math.min(2, Math.max(0.15, zoom));
  const { width, height, places } = state.layout;
  const { x, y } = places.get(state.selected);
  Object.assign(byId("picture").style, { width: `${width * state.zoom}px`, height: `${height * state.zoom}px` });
  canvas.scrollTo(x * state.zoom - canvas.clientWidth / 2, y * state.zoom - canvas.clientHeight / 2);
}

function select(id) {
  state.selected = id;
  if (!(sidesOf(id) & state.sides)) state.sides = BOTH;
  for (const button of byId("views").children) button.ariaPressed = Number(button.dataset.sides) === state.sides;
  const top = state.matches.indexOf(id) * ROW_HEIGHT;
  const isInView = top >= list.scrollTop && top + ROW_HEIGHT <= list.scrollTop + list.clientHeight;
  if (top >= 0 && !isInView) list.scrollTop = top - list.clientHeight / 2;
  state.layout = draw(id, state.sides);
  zoomTo(state.zoom);
  showRows();
  showOverview();
  showDetails(id);
}

function nearest(ids, place) {
  return ids.reduce((best, id) => (Math.abs(id - place) < Math.abs(best - place) ? id : best), ids[0]);
}

function view(sides) {
  const isThere = (id) => sidesOf(id) & sides;
  const id = [...around(state.selected, BOTH)].find(isThere) ?? nearest([...data.names.keys()].filter(isThere), state.selected);
  state.sides = sides;
  select(id ?? state.selected);
}

function step(event) {
  const move = { ArrowDown: 1, ArrowUp: -1, Enter: 1, PageDown: 10, PageUp: -10 }[event.key];
  if (!move || !state.matches.length) return;
  event.preventDefault();
  select(state.matches[Math.min(state.matches.length - 1, Math.max(0, state.matches.indexOf(state.selected) + move))]);
}

for (const [sign, status] of Object.entries(STATUS)) {
  const label = `${MARK[sign]}${counted(data.signs.split(sign).length - 1)} ${status}`;
  const button = html("button", { class: status, "aria-pressed": true }, label);
  button.onclick = () => {
    if (!state.statuses.delete(status)) state.statuses.add(status);
    button.ariaPressed = state.statuses.has(status);
    search();
  };
  byId("filters").append(button);
}
let dragged = 0;
canvas.onpointerdown = () => (dragged = 0);
canvas.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
  if (buttons !== 1 || pointerType !== "mouse") return;
  dragged += Math.abs(movementX) + Math.abs(movementY);
  canvas.scrollBy(-movementX, -movementY);
};
byId("explorer").onclick = ({ target }) => {
  const { id, sides } = target.closest("[data-id], [data-sides]")?.dataset ?? {};
  if (sides) view(Number(sides));
  if (id && !(canvas.contains(target) && dragged > 4)) select(Number(id));
};
byId("overview").onclick = ({ clientX, currentTarget }) => {
  const { left, width } = currentTarget.getBoundingClientRect();
  select(nearest(state.matches, ((clientX - left) / width) * data.names.length - 0.5) ?? state.selected);
};
byId("smaller").onclick = () => zoomTo(state.zoom / 1.25);
byId("larger").onclick = () => zoomTo(state.zoom * 1.25);
byId("fit").onclick = () =>
  zoomTo(Math.min(1, canvas.clientWidth / state.layout.width, canvas.clientHeight / state.layout.height));
byId("search").oninput = search;
byId("search").onkeydown = list.onkeydown = step;
list.onscroll = showRows;
search();
