// The top of the page, and its start.
function addFigure(title, figure, note) {
  byId("summary").append(element("div", {}, element("dt", { class: "faint" }, title),
    element("dd", { class: "figure" }, figure), element("dd", { class: "faint" }, note)));
}

function startSummary() {
  document.title = `flopspy: ${data.command ?? "profile"}`;
  byId("command").textContent = data.command ?? "";
  byId("about").textContent = [
    data.host && isolated(data.host),
    data.coverage,
    data.processor && `${isolated(data.processor)}, ${data.cores} core${data.cores === 1 ? "" : "s"}`,
    data.ranks > 1 && `shared by ${data.ranks} ranks`,
    ...data.builds.map(isolated),
    data.startedAt && new Date(1000 * data.startedAt).toLocaleString(),
    data.exitStatus && `exit status ${data.exitStatus}`,
  ].filter(Boolean).join(" · ");
  byId("footer").textContent = `A multiply-add is 2 FLOPs. ~ is an estimate, and > a lower bound. flopspy ${data.version}`;

  const time = sum(sites, (site) => site.time);
  const backward = sum(sites, (site) => (site.direction === BACKWARD ? site.flops : 0));
  const inexact = sites.some((site) => site.accuracy >= ESTIMATE);
  addFigure("Work", (inexact ? "~" : "") + scaled(totalFlops, "FLOP"), `${data.exactFlops} FLOPs`);
  if (data.kind.some((row) => ["FFT", "sparse"].includes(readGroup(row).name))) {
    const shares = data.kind.map(readGroup).map(({ name, flops }) => `${percent(flops / (totalFlops || 1))} ${name}`);
    addFigure("Kinds of work", shares[0], shares.slice(1).join(", "));
  }
  addFigure("Calls", grouped(sum(sites, (site) => site.calls)), `at ${grouped(sites.length)} site${sites.length === 1 ? "" : "s"}` +
    (backward ? `; ${percent(backward / totalFlops)} backward` : ""));
  if (time || data.wall) addFigure("Time in counted calls", duration(time), `in a run of ${duration(data.wall)}`);
  if (time) {
    const outside = data.cpu && !data.samples ? `~${percent(1 - data.cpuInCalls / data.cpu)} of CPU time was outside` : "";
    const rate = scaled((1e9 * sum(sites, (site) => site.timedFlops)) / time, "FLOP/s");
    addFigure("Rate in those calls", ...(data.rateState === RATE_KNOWN ? [rate, outside] : ["–", "Some did less than their count"]));
  }
  if (data.audit) addFigure("Executed", scaled(data.audit.whole, "FLOP"), `${data.audit.exactWhole} FLOPs${data.audit.scope}`);
  if (data.budget) addFigure("Budget spent", percent((totalFlops + data.pausedFlops) / data.budget), `of ${scaled(data.budget, "FLOP")}`);

  for (const [kind, message, site] of data.notices) {
    const link = site === undefined ? null : element("button", { type: "button", click: () => revealSite(sites[site]) }, "Show");
    byId(kind === "hint" ? "hints" : "warnings").append(
      element("p", { class: `notice ${kind}` }, element("b", {}, `${kind}:`), ` ${message} `, link));
  }
}

function startTheme() {
  const setDark = (isDark) => {
    document.documentElement.classList.toggle("dark", isDark);
    byId("theme").textContent = isDark ? "Light" : "Dark";
  };
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.addEventListener("change", () => setDark(preference.matches));
  byId("theme").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
  setDark(preference.matches);
}

startTheme();
startSummary();
startLayers();
startTable();
startOutside();
startFlame();
startRoofline();
startTimeline();
