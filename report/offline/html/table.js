// The table. Only a page of its rows is in the document, however many there are.
const PAGE = 100;
const FIRST_PAGE = 15;
const marks = ["", "~", ">"];

function timeText(row) {
  if (!row.time) return "–";
  return (row.timedFlops < row.flops ? ">" : row.sampled ? "~" : "") + duration(row.time);
}

function shapeText({ shape, shapes }) {
  return shapes.length > 1 ? `${isolated(shape)} (+${shapes.length - 1})` : shape;
}

const sourceLine = ({ source, line }) => (source.length ? source[2 + line - source[0]].trim() : "");

const figureColumns = [
  { title: "FLOPs", value: (row) => row.flops, text: (row) => marks[row.accuracy] + scaled(row.flops) },
  { title: "Share", value: (row) => row.flops, text: (row) => percent(row.flops / (totalFlops || 1)) },
  { title: "Calls", value: (row) => row.calls, text: (row) => grouped(row.calls) },
  { title: "Time", value: (row) => row.time, text: timeText },
  { title: "GFLOP/s", value: (row) => row.rate ?? -1, text: (row) => rateText(row.rateState, row.rate) },
];
const siteColumns = [
  ...figureColumns,
  {
    title: "Of peak",
    value: (site) => site.ofPeak ?? -1,
    text: (site) => (site.ofPeak === null ? "–" : (site.peakIsEstimate ? "~" : "") + percent(site.ofPeak)),
  },
  { title: "Routine", text: operationOf },
  { title: "Shape", text: shapeText, style: "code" },
  { title: "Site", text: (site) => site.name, opens: true },
  { title: "Source", text: sourceLine, style: "code rest" },
];

const table = { rows: sites, columns: siteColumns, matches: sites, column: siteColumns[0], descending: true };

function sourceView({ source: [first, hasChanged, ...lines], line }) {
  if (!lines.length) return null;
  const numbered = lines.map((text, i) =>
    element(first + i === line ? "mark" : "span", {}, `${String(first + i).padStart(5)}  ${text}\n`));
  const note = hasChanged ? element("p", { class: "faint" }, "This file has changed since the run.") : null;
  return element("div", {}, element("pre", {}, ...numbered), note);
}

function shapesView({ shapes }) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell, i) => element(tag, { class: i ? "number" : "" }, cell)));
  const rows = shapes.map(([text, flops, calls, time, bytes, rateState]) =>
    row("td", [
      text ?? "other shapes", scaled(flops), grouped(calls), time ? duration(time) : "–",
      rateText(rateState, (1e9 * flops) / time), bytes ? scaled(flops / bytes) : "–",
    ]));
  return element("table", {}, row("th", ["Shape", "FLOPs", "Calls", "Time", "GFLOP/s", "FLOPs a byte"]), ...rows);
}

function toggleDetails(button, site) {
  const row = button.closest("tr");
  const opens = button.getAttribute("aria-expanded") === "false";
  button.setAttribute("aria-expanded", opens);
  if (!opens) return row.nextSibling.remove();
  const about = [site.file, site.type, site.device].filter(Boolean).map(isolated).join(" · ");
  const cell = element("td", { colspan: siteColumns.length }, element("div", { class: "faint" }, about),
    sourceView(site), shapesView(site));
  row.after(element("tr", { class: "details" }, cell));
}

function cellOf(column, row) {
  const text = column.text(row);
  if (column.opens) {
    const toggle = (event) => toggleDetails(event.currentTarget, row);
    return element("td", {}, element("button", { type: "button", "aria-expanded": false, "data-site": row.index, click: toggle }, text));
  }
  if (column.title === "Share") return element("td", { class: "number share", style: `--share: ${text}` }, text);
  const isStale = column.title === "Source" && row.source[1];
  return element("td", { class: column.value ? "number" : (column.style ?? "") }, isStale ? `(changed since) ${text}` : text);
}

function showMoreRows(count = PAGE) {
  const body = byId("table").tBodies[0];
  const added = table.matches.slice(table.shown, table.shown + count);
  body.append(...added.map((row) => element("tr", {}, ...table.columns.map((column) => cellOf(column, row)))));
  table.shown += added.length;
  byId("shown").textContent = `${grouped(table.shown)} of ${grouped(table.matches.length)} rows.`;
  byId("more").hidden = table.shown === table.matches.length;
}

// Numbers in names are padded, so that line 9 comes before line 10.
const naturalKey = (text) => text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));

function sortRows(rows, { value, text }, descending) {
  const keyed = rows.map((row) => ({ row, key: value ? value(row) : naturalKey(text(row)) }));
  const sign = descending ? -1 : 1;
  return keyed.sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key))).map(({ row }) => row);
}

function drawRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const named = table.columns.filter((column) => !column.value);
  const matches = (row) => {
    row.words ??= named.map((column) => column.text(row)).join(" ").toLowerCase();
    return words.every((word) => row.words.includes(word));
  };
  table.matches = sortRows(words.length ? table.rows.filter(matches) : table.rows, table.column, table.descending);
  table.columns.forEach((column, i) => {
    const heading = byId("table").tHead.rows[0].cells[i];
    if (column === table.column) heading.setAttribute("aria-sort", table.descending ? "descending" : "ascending");
    else heading.removeAttribute("aria-sort");
  });
  const isMarked = (row) => row.rateState === RATE_ABOVE_PEAK || row.shapes?.some((each) => each[5] === RATE_ABOVE_PEAK);
  byId("table-note").textContent = table.matches.some(isMarked) ? data.abovePeakNote : "";
  table.shown = 0;
  byId("table").tBodies[0].replaceChildren();
  showMoreRows(FIRST_PAGE);
}

function sortBy(column) {
  table.descending = column === table.column ? !table.descending : Boolean(column.value);
  table.column = column;
  drawRows();
}

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

function groupBy(grouping) {
  const nameColumn = { title: capitalised(grouping), text: (row) => row.name, style: "rest" };
  table.rows = grouping === "site" ? sites : data[grouping].map(readGroup);
  table.columns = grouping === "site" ? siteColumns : [...figureColumns, nameColumn];
  if (!table.columns.includes(table.column)) Object.assign(table, { column: figureColumns[0], descending: true });
  const headings = table.columns.map((column) =>
    element("th", { scope: "col", class: column.value ? "number" : "" },
      element("button", { type: "button", click: () => sortBy(column) }, column.title)));
  byId("table").tHead.replaceChildren(element("tr", {}, ...headings));
  drawRows();
}

// For hints and charts. A site far down the table is found by its name.
function revealSite(site) {
  byId("grouping").querySelector("input").checked = true;
  byId("search").value = "";
  groupBy("site");
  if (table.matches.indexOf(site) >= PAGE) {
    byId("search").value = `${site.name} ${site.routine}`;
    drawRows();
  }
  showMoreRows(Math.max(0, table.matches.indexOf(site) + 1 - table.shown));
  const button = document.querySelector(`[data-site="${site.index}"]`);
  button.click();
  button.focus();
}

function startTable() {
  const groupings = ["site", "routine", "shape", "function", "file", "library", "region", ...(layers.length ? ["layer"] : []), "process", "kind"];
  addChoices("grouping", groupings.map((name) => [name, capitalised(name)]), groupBy);
  byId("search").addEventListener("input", drawRows);
  byId("more").addEventListener("click", () => showMoreRows());
  groupBy("site");
}
