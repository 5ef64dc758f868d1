// The flame graph, callers on top. Frames too narrow to see are drawn once a zoom widens them.
const ROW_HEIGHT = 22;
const NARROWEST = 0.002;
const FLAME_HELP = "Click or press Enter to zoom, and Escape to go back. The arrow keys move.";

const flame = { weight: "flops", isByLayer: false, root: null, top: null };

function childOf(node, name, kind) {
  node.children ??= new Map();
  if (!node.children.has(name)) node.children.set(name, { name, kind, parent: node, flops: 0, time: 0, children: null });
  return node.children.get(name);
}

function buildTree(withLibraries) {
  const root = { name: "all", kind: "library", parent: null, flops: 0, time: 0, children: null };
  for (const site of sites) {
    for (const stack of site.stacks.length ? site.stacks : [[site.flops, site.time]]) {
      let node = root;
      for (let i = stack.length - 1; i >= 2; i--) {
        const [name, isUsers] = data.frames[stack[i]];
        if (isUsers || withLibraries) node = childOf(node, name, isUsers ? "own" : "library");
      }
      if (node === root) node = childOf(node, site.name, "own");
      for (node = childOf(node, operationOf(site), "routine"); node; node = node.parent) {
        node.flops += stack[0];
        node.time += stack[1];
      }
    }
  }
  return root;
}

function describeNode(node) {
  const share = percent(node[flame.weight] / (flame.root[flame.weight] || 1));
  return `${isolated(node.name)}: ${scaled(node.flops, "FLOP")}, ${duration(node.time)}, ${share} of all`;
}

function moveFocus(event, node) {
  const siblings = node.parent?.drawn ?? [node];
  const at = siblings.indexOf(node);
  const targets = { ArrowUp: node.parent, ArrowDown: node.drawn[0], ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] };
  if (event.key === "Escape") drawFlame(flame.root, true);
  if (!(event.key in targets)) return;
  event.preventDefault();
  targets[event.key]?.button.focus();
}

function frameButton(node, left, width, depth, isAbove) {
  const label = describeNode(node);
  const tell = () => (byId("flame-note").textContent = label);
  node.button = element("button", {
    type: "button",
    class: node.kind + (isAbove ? " above" : ""),
    style: `left: ${100 * left}%; width: ${100 * width}%; top: ${depth * ROW_HEIGHT}px`,
    tabindex: node === flame.top ? 0 : -1,
    title: label,
    "aria-label": label,
    click: () => drawFlame(node, true),
    keydown: (event) => moveFocus(event, node),
    focus: tell,
    mouseenter: tell,
  }, width > 0.02 ? node.name : "");
  return node.button;
}

function drawFlame(top, takesFocus) {
  const { weight } = flame;
  const path = [];
  flame.top = top;
  for (let node = top; node.parent; node = node.parent) {
    node.parent.drawn = [node];
    path.unshift(node.parent);
  }
  const buttons = path.map((node, depth) => frameButton(node, 0, 1, depth, true));
  let height = 0;
  for (const waiting = [[top, 0, 1, path.length]]; waiting.length; ) {
    const [node, left, width, depth] = waiting.pop();
    buttons.push(frameButton(node, left, width, depth, false));
    height = Math.max(height, depth + 1);
    const widthOf = (child) => child[weight] / top[weight];
    node.drawn = [...(node.children?.values() ?? [])].filter((child) => widthOf(child) >= NARROWEST);
    let next = left;
    for (const child of node.drawn.sort((a, b) => b[weight] - a[weight])) {
      waiting.push([child, next, widthOf(child), depth + 1]);
      next += widthOf(child);
    }
  }
  byId("flame").replaceChildren(...buttons);
  byId("flame").style.height = `${height * ROW_HEIGHT}px`;
  byId("flame-note").textContent = flame.root[weight] ? FLAME_HELP : "Nothing of this kind was recorded.";
  if (takesFocus) top.button.focus();
}

function startFlame() {
  const rebuild = () => {
    byId("library-frames").disabled = flame.isByLayer;
    flame.root = flame.isByLayer ? buildLayerTree() : buildTree(byId("library-frames").checked);
    drawFlame(flame.root, false);
  };
  addChoices("weight", [["flops", "FLOPs"], ["time", "Time"]], (weight) => {
    flame.weight = weight;
    drawFlame(flame.top[weight] ? flame.top : flame.root, false);
  });
  if (layers.length) {
    flame.isByLayer = true;
    byId("stacking").hidden = false;
    addChoices("stacking", [["layers", "Layers"], ["code", "Code"]], (stacking) => {
      flame.isByLayer = stacking === "layers";
      rebuild();
    });
  }
  byId("library-frames").checked = !data.frames.some(([, isUsers]) => isUsers);
  byId("library-frames").addEventListener("change", rebuild);
  rebuild();
}
