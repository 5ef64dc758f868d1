// The profile's rows, by name, and numbers as people read them. Times are in nanoseconds.
const data = JSON.parse(document.getElementById("data").textContent);
const ESTIMATE = 1;
const BACKWARD = 2;
const RATE_KNOWN = 0;
const RATE_ABOVE_PEAK = 2;

function readGroup(row, index) {
  const [flops, calls, time, timedFlops, accuracy, sampled, rateState, name] = row;
  const rate = rateState === RATE_KNOWN ? (1e9 * timedFlops) / time : null;
  return { index, flops, calls, time, timedFlops, accuracy, sampled, name, rate, rateState };
}

function readSite(row, index) {
  const [routine, direction, type, device, file, line, peak, peakIsEstimate, shapes, stacks, source] =
    row.slice(8);
  const site = readGroup(row, index);
  const ofPeak = peak && site.rate !== null ? site.rate / peak : null;
  const shape = shapes.find(([text]) => text !== null)?.[0] ?? "";
  return Object.assign(site, {
    routine, direction, type, device, file, line, peakIsEstimate, ofPeak, shape, shapes, stacks, source,
  });
}

const sites = data.site.map(readSite);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const totalFlops = sum(sites, (site) => site.flops);
const operationOf = (site) => site.routine + (site.direction === BACKWARD ? " backward" : "");

function withPrefix(value, prefixes) {
  let step = 0;
  for (; value >= 999.5 && step < prefixes.length - 1; step++) value /= 1000;
  const digits = value >= 999.5 || (!step && Number.isInteger(value)) ? value.toFixed(0) : value.toPrecision(3);
  return `${digits} ${prefixes[step]}`;
}

const scaled = (value, unit = "") => (withPrefix(value, ["", ..."kMGTPEZY"]) + unit).trim();
const duration = (time) => (time ? `${withPrefix(time, ["n", "µ", "m", ""])}s` : "0 s");
const grouped = (value) => value.toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const gigaRate = (rate) => (rate >= 999.5e9 ? grouped(Math.round(rate / 1e9)) : (rate / 1e9).toPrecision(3));
const rateText = (state, rate) => (state === RATE_KNOWN ? gigaRate(rate) : state === RATE_ABOVE_PEAK ? "*" : "–");

// Within a sentence, a right-to-left name would draw the figures that follow it to its left.
const isolated = (name) => (/[^\x20-\x7e]/.test(name) ? `\u2068${name}\u2069` : name);

// Children are nodes or text, so that nothing of the user's is ever read as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const byId = (id) => document.getElementById(id);

function addChoices(id, choices, choose) {
  choices.forEach(([value, label], index) => {
    const input = element("input", { type: "radio", name: id, value, change: () => choose(value) });
    input.checked = index === 0;
    byId(id).append(element("label", {}, input, element("span", {}, label)));
  });
}
