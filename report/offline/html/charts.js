// The roofline, and the run over time.
const WIDTH = 640;
const LEFT = 56;
const RIGHT = WIDTH - 16;
const MOST_POINTS = 200;
const RATE_STEPS = 80;

const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const pathOf = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

// An axis maps a value to a position, and has ticks.
function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.3));
  const high = Math.ceil(Math.log10(Math.max(...values) * 1.3));
  const at = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => Number(`1e${low + i}`));
  return Object.assign(at, { ticks, low: 10 ** low, high: 10 ** high });
}

function linearAxis(largest, from, to) {
  const power = 10 ** Math.floor(Math.log10(largest / 5));
  const step = power * [1, 2, 5, 10].find((factor) => largest / (power * factor) <= 5);
  const ticks = Array.from({ length: Math.floor(largest / step) + 1 }, (_, i) => i * step);
  return Object.assign((value) => from + (value / largest) * (to - from), { ticks });
}

const brief = (text) => text.replace(/(\.\d*?)0+\b/, "$1").replace(/\.(?!\d)/, "");

function chart(label, height, x, xText, y, yText, xTitle) {
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "group", "aria-label": label });
  for (const tick of y.ticks) {
    svg.append(shape("path", { class: "grid", d: pathOf([[LEFT, y(tick)], [RIGHT, y(tick)]]) }));
    svg.append(shape("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, brief(yText(tick))));
  }
  const base = y(y.ticks[0]) + 15;
  for (const tick of x.ticks) svg.append(shape("text", { x: x(tick), y: base, "text-anchor": "middle" }, brief(xText(tick))));
  svg.append(shape("text", { x: LEFT, y: 12 }, label));
  if (xTitle) svg.append(shape("text", { x: RIGHT, y: base + 15, "text-anchor": "end" }, xTitle));
  return svg;
}

function rooflinePoints() {
  const points = [];
  for (const site of sites) {
    const known = site.shapes.filter((each) => each[4]);
    if (site.rate && known.length) points.push({ site, intensity: sum(known, (each) => each[1]) / sum(known, (each) => each[4]) });
  }
  return points.filter((point) => point.intensity).sort((a, b) => b.site.time - a.site.time).slice(0, MOST_POINTS);
}

function drawRoof(svg, x, y, rate, bandwidth, style) {
  const start = bandwidth ? Math.max(x.low, y.low / bandwidth) : x.low;
  const knee = bandwidth ? Math.min(Math.max(rate / bandwidth, start), x.high) : start;
  const height = (intensity) => y(bandwidth ? Math.min(rate, intensity * bandwidth) : rate);
  svg.append(shape("path", { class: style, d: pathOf([start, knee, x.high].map((at) => [x(at), height(at)])) }));
}

function drawPoint(svg, x, y, { site, intensity }, longest) {
  const label = `${isolated(operationOf(site))} ${isolated(site.shape)} at ${isolated(site.name)}: ${gigaRate(site.rate)} GFLOP/s, ` +
    `${scaled(intensity)} FLOPs a byte, ${duration(site.time)}`;
  const tell = () => (byId("roofline-note").textContent = label);
  svg.append(shape("circle", {
    class: site.direction === BACKWARD ? "point backward" : "point",
    cx: x(intensity), cy: y(site.rate), r: 3 + 9 * Math.sqrt(site.time / longest),
    role: "button", tabindex: site.time > longest / 10 ? 0 : -1, "aria-label": label,
    click: () => revealSite(site),
    keydown: (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      revealSite(site);
    },
    focus: tell,
    mouseenter: tell,
  }, shape("title", {}, label)));
}

// The longest-running get a name beside them, where there is room.
function labelPoints(svg, x, y, points) {
  const taken = points.map(({ site, intensity }) => [x(intensity) - 8, x(intensity) + 8, y(site.rate)]);
  for (const { site, intensity } of points.slice(0, 8)) {
    const [middle, top, width] = [x(intensity), y(site.rate), 6 * operationOf(site).length];
    const places = [[middle + 14, top], [middle - 14 - width, top], [middle - width / 2, top + 20]];
    const isFree = ([left, at]) => left > LEFT && left + width < RIGHT &&
      !taken.some(([from, to, other]) => from < left + width && to > left && Math.abs(other - at) < 13);
    const [left, at] = places.find(isFree) ?? [];
    if (!left) continue;
    taken.push([left, left + width, at]);
    svg.append(shape("text", { class: "label", x: left, y: at + 4 }, operationOf(site)));
  }
}

function startRoofline() {
  const points = rooflinePoints();
  if (!points.length) {
    byId("roofline-note").textContent = "No site has both a rate and a shape whose memory traffic is known.";
    return;
  }
  const [, , bandwidth, coreBandwidth, memorySource] = data.memory;
  const knees = bandwidth ? data.roofs.filter(([device]) => !device).map((roof) => roof[2] / bandwidth) : [];
  const x = logAxis([...points.map((point) => point.intensity), ...knees], LEFT, RIGHT);
  const y = logAxis([...points.map((point) => point.site.rate), ...data.roofs.map((roof) => roof[2])], 322, 24);
  const svg = chart("FLOP/s", 360, x, (tick) => (tick < 1 ? String(tick) : scaled(tick)), y, scaled, "FLOPs a byte");
  for (const [device, precision, rate, oneCore, source] of data.roofs) {
    drawRoof(svg, x, y, rate, device ? 0 : bandwidth, "roof");
    if (oneCore < rate && oneCore > y.low) drawRoof(svg, x, y, oneCore, coreBandwidth, "roof core");
    const label = `${isolated(device ?? "")} ${isolated(precision ?? "")} ${scaled(rate, "FLOP/s")}, ${source}`;
    svg.append(shape("text", { class: "label", x: RIGHT, y: y(rate) - 5, "text-anchor": "end" }, label));
  }
  for (const point of points) drawPoint(svg, x, y, point, points[0].site.time);
  labelPoints(svg, x, y, points);
  byId("roofline").append(svg);
  byId("roofline-note").textContent = [
    `${grouped(points.length)} of ${grouped(sites.length)} sites, sized by time.`,
    sites.some((site) => site.rateState === RATE_ABOVE_PEAK) && "Those that would be above the peak are left out.",
    points.some(({ site }) => site.direction === BACKWARD) && "Orange is backward.",
    data.roofs.some((roof) => roof[3] < roof[2]) && "Dashed is one core.",
    bandwidth
      ? `The slope is ${scaled(bandwidth, "B/s")} of memory, ${memorySource}; what fits a cache can pass it.`
      : "For the memory's slope and a measured peak, run flopspy peak.",
  ].filter(Boolean).join(" ");
}

function spentAt(points, time) {
  const next = points.findIndex(([at]) => at >= time);
  if (next <= 0) return points.at(next)[1];
  const [[t0, f0], [t1, f1]] = [points[next - 1], points[next]];
  return f0 + ((f1 - f0) * (time - t0)) / (t1 - t0);
}

function startTimeline() {
  const points = data.timeline;
  const [end, spent] = points.at(-1) ?? [0, 0];
  if (!end || !spent) {
    byId("timeline-note").textContent = "This profile has no record over time. Only that of a whole run has one.";
    return;
  }
  const x = linearAxis(end, LEFT, RIGHT);
  const area = (y, outline) =>
    shape("path", { class: "area", d: pathOf([[0, 0], ...outline, [end, 0]].map(([time, value]) => [x(time), y(value)])) });

  const step = end / RATE_STEPS;
  const counted = Array.from({ length: RATE_STEPS }, (_, i) =>
    (1e9 * (spentAt(points, (i + 1) * step) - spentAt(points, i * step))) / step);
  const rates = counted.map((rate) => (data.ceiling && rate > data.ceiling ? 0 : rate));
  const rateAxis = linearAxis(1.1 * Math.max(...rates, 1), 156, 24);
  const rateChart = chart("FLOP/s", 180, x, duration, rateAxis, scaled);
  rateChart.append(area(rateAxis, rates.flatMap((rate, i) => [[i * step, rate], [(i + 1) * step, rate]])));

  // A budget far above would flatten the run.
  const showsBudget = data.budget !== null && data.budget < 20 * spent;
  const totalAxis = linearAxis(1.1 * Math.max(spent, showsBudget ? data.budget : 0), 156, 24);
  const totalChart = chart("FLOPs so far", 180, x, duration, totalAxis, scaled);
  totalChart.append(area(totalAxis, points));
  if (showsBudget) {
    const top = totalAxis(data.budget);
    totalChart.append(shape("path", { class: "limit", d: pathOf([[LEFT, top], [RIGHT, top]]) }));
    totalChart.append(shape("text", { class: "label", x: LEFT + 6, y: top + 14 }, `budget ${scaled(data.budget, "FLOP")}`));
  }
  byId("timeline").append(rateChart, totalChart);
  byId("timeline-note").textContent = `At most ${scaled(Math.max(...rates), "FLOP/s")}, over ${duration(step)}.` +
    (rates.some((rate, i) => rate < counted[i]) ? " Rates that would be above the peak are left out." : "") +
    (data.budget !== null && !showsBudget ? ` The budget of ${scaled(data.budget, "FLOP")} lies far above.` : "");
}
