// The tree of layers. A row's children are made when it is first opened.
const LAYER_COLUMNS = ["FLOPs", "Share", "Forward", "Backward", "Recomputed", "Time", "Parameters", "Calls"];

function readLayer([label, kind, shapes, flops, time, inexact, forward, backward, recomputed, parameters, calls, inner]) {
  const passes = [forward, backward, recomputed];
  return { label, kind, shapes, flops, time, inexact, passes, parameters, calls, inner: inner.map(readLayer), rows: [] };
}

const layers = data.layers.map(readLayer);

function closeLayer(layer) {
  layer.button?.setAttribute("aria-expanded", false);
  for (const row of layer.rows.splice(0)) row.remove();
  layer.inner.forEach(closeLayer);
}

function openLayer(layer, row, depth) {
  layer.button.setAttribute("aria-expanded", true);
  layer.rows = layer.inner.map((inner) => layerRow(inner, depth + 1));
  row.after(...layer.rows);
  if (layer.inner.length === 1 && layer.inner[0].button) layer.inner[0].button.click();
}

function layerRow(layer, depth) {
  const figures = [
    (layer.inexact ? "~" : "") + scaled(layer.flops),
    percent(layer.flops / (totalFlops || 1)),
    ...layer.passes.map((flops) => (flops ? scaled(flops) : "")),
    layer.time ? duration(layer.time) : "",
    layer.parameters ? scaled(layer.parameters) : "",
    layer.calls ? grouped(layer.calls) : "",
  ];
  const toggle = () => (layer.rows.length ? closeLayer(layer) : openLayer(layer, row, depth));
  layer.button = layer.inner.length ? element("button", { type: "button", "aria-expanded": false, click: toggle }, layer.label) : null;
  const row = element("tr", {},
    element("td", { style: `padding-left: ${(layer.button ? 7 : 21) + 16 * depth}px` }, layer.button ?? layer.label),
    element("td", {}, layer.kind),
    ...figures.map((text) => element("td", { class: "number" }, text)),
    element("td", { class: "code rest" }, layer.shapes));
  return row;
}

// For the flame graph.
function addLayerNodes(node, inner) {
  for (const layer of inner) {
    const child = childOf(node, layer.label, layer.inner.length ? "own" : "routine");
    child.flops += layer.flops;
    child.time += layer.time;
    addLayerNodes(child, layer.inner);
  }
  return node;
}

function buildLayerTree() {
  const all = { flops: sum(layers, (layer) => layer.flops), time: sum(layers, (layer) => layer.time) };
  return addLayerNodes({ name: "all", kind: "library", parent: null, children: null, ...all }, layers);
}

function startLayers() {
  if (!layers.length) return;
  byId("layers").hidden = false;
  const heading = (title) => element("th", { scope: "col", class: LAYER_COLUMNS.includes(title) ? "number" : "" }, title);
  const { tHead, tBodies } = byId("layer-table");
  tHead.append(element("tr", {}, ...["Layer", "Class", ...LAYER_COLUMNS, "Shapes"].map(heading)));
  tBodies[0].append(...layers.map((layer) => layerRow(layer, 0)));
  for (const layer of layers) if (layer.flops) layer.button?.click();
}
