// Arithmetic outside counted calls: its time by samples, and its FLOPs by an audit.
const OUTSIDE_ROWS = 8;
const partStyles = ["counted", "arithmetic", "neither"];

function readOutside([amount, elementwise, library, line, inFunction, script, source]) {
  return { amount, elementwise, library, line, function: inFunction, script, source };
}

function splitView(whole, parts, labels) {
  const pieces = parts.map(([amount], i) =>
    amount ? element("span", { class: partStyles[i], style: `flex-grow: ${(1000 * amount) / whole}` }) : null);
  const keys = labels.map((label, i) => element("li", {}, element("span", { class: partStyles[i] }), label));
  return [element("div", { class: "split", role: "img", "aria-label": labels.join(", ") }, ...pieces), element("ul", { class: "legend" }, ...keys)];
}

function outsideRowsBy(grouping, rows) {
  if (grouping === "line") return rows;
  const sums = new Map();
  for (const { amount, elementwise, library, ...row } of rows) {
    const line = grouping === "function" ? row.function : "";
    const key = JSON.stringify([elementwise, library, line]);
    if (!sums.has(key)) sums.set(key, { amount: 0, elementwise, library, line });
    sums.get(key).amount += amount;
  }
  return [...sums.values()].sort((a, b) => b.amount - a.amount);
}

function outsideTable(id, rows, whole, amountColumn) {
  const allColumns = [
    amountColumn,
    { title: "Share", text: (row) => percent(row.amount / (whole || 1)), style: "number share" },
    { title: "Other arithmetic", text: (row) => row.line },
    { title: "Kind", text: (row) => (row.elementwise ? "element-wise" : "") },
    { title: "Library", text: (row) => row.library },
    { title: "From", text: (row) => row.script },
    { title: "Source", text: (row) => row.source?.trim(), style: "code" },
  ];
  const view = element("table");
  const more = element("button", { type: "button" }, "Show more");
  const count = element("span", { role: "status" });
  const draw = (listed, most) => {
    const columns = allColumns.filter((column) => listed.some(column.text));
    const styleOf = (column) => `${column.style ?? ""}${column === columns.at(-1) ? " rest" : ""}`;
    const cell = (column, row) => {
      const text = column.text(row) ?? "";
      return element("td", { class: styleOf(column), style: column.title === "Share" ? `--share: ${text}` : null }, text);
    };
    const shown = listed.slice(0, most);
    view.replaceChildren(
      element("thead", {}, element("tr", {}, ...columns.map((column) => element("th", { scope: "col", class: column.style?.startsWith("number") ? "number" : "" }, column.title)))),
      element("tbody", {}, ...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row))))));
    count.textContent = `${grouped(shown.length)} of ${grouped(listed.length)} rows.`;
    more.hidden = shown.length === listed.length;
    more.onclick = () => draw(listed, most + PAGE);
  };
  const choose = (grouping) => draw(outsideRowsBy(grouping, rows), OUTSIDE_ROWS);
  byId(`${id}-grouping`).hidden = false;
  addChoices(`${id}-grouping`, ["line", "function", "library"].map((name) => [name, capitalised(name)]), choose);
  choose("line");
  return [element("div", { class: "scroller" }, view), element("p", { class: "faint" }, count, " ", more)];
}

function showOutside(id, { whole, parts, rows }, labels, amountColumn, notes) {
  const listed = rows.map(readOutside);
  const words = [...notes, listed.some((row) => row.elementwise) && data.elementwiseNote].filter(Boolean).join(" ");
  byId(id).hidden = false;
  byId(id).append(...(whole ? splitView(whole, parts, labels) : []), ...(listed.length ? outsideTable(id, listed, whole, amountColumn) : []),
    element("p", { class: "faint" }, words));
}

function startOutside() {
  const { samples, audit } = data;
  if (samples) {
    const labels = ["Counted calls", "Other arithmetic", "The rest"].map((name, i) => `${name} ~${samples.parts[i][1]}%`);
    showOutside("samples", samples, labels, { title: "CPU time", text: (row) => `~${duration(row.amount)}`, style: "number" },
      [`Of ${duration(samples.whole)} of CPU time${samples.scope}, by samples. Other arithmetic is not in the total. The rest includes system time.`]);
  }
  if (audit) {
    const share = (i) => `${percent(audit.parts[i][0] / (audit.whole || 1))}: ${audit.parts[i][2]}`;
    showOutside("audit", audit, [`In counted calls ${share(0)}`, `Outside counted calls ${share(1)}`],
      { title: "Executed", text: (row) => scaled(row.amount), style: "number" },
      [`${audit.exactWhole} FLOPs were executed${audit.scope}, and ${audit.counted} counted. What is executed depends on the library and the processor, and is never in the total.`]);
  }
}
