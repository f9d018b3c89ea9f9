// Sorting, filtering, and links to cells. The page is whole without it.
"use strict";
const FEWEST_FILTERED_ROWS = 10;
const CELLS_LINK = "#cells=";
const MS_IN_A_UNIT = { ns: 1e-6, "µs": 1e-3 };
const collator = new Intl.Collator("en", { numeric: true });
const bodyRows = (table) => [...table.rows].slice(1);

function sortBy(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const isNumeric = heading.classList.contains("number");
  const keyed = bodyRows(table).map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    const size = MS_IN_A_UNIT[text.split(" ")[1]] ?? 1;
    return { row, text, value: parseFloat(text.replaceAll(",", "")) * size };
  });
  // A missing reading is no zero, so it goes last in both directions.
  const byValue = (a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0;
  keyed.sort(isNumeric ? byValue : (a, b) => sign * collator.compare(a.text, b.text));
  table.tBodies[0].append(...keyed.map(({ row }) => row));
  for (const other of table.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function makeSortable(table) {
  for (const heading of table.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.onclick = () => sortBy(table, heading);
    heading.append(button);
  }
}

function addFilter(table, rows) {
  const label = document.createElement("label");
  const input = Object.assign(document.createElement("input"), { type: "search" });
  const count = document.createElement("output");
  label.className = "filter";
  label.append("Filter ", input, " ", count);
  table.parentNode.before(label);
  // A command repeats the whole config, so it would match the names of other rows.
  const searched = (cell) => (cell.querySelector(".command") ? "" : cell.textContent);
  const isIndex = table.closest("#cells");
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const state = `state:${row.cells[1]?.className}`;
      const text = [...[...row.cells].map(searched), isIndex ? state : ""].join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  };
}

function showLinkedCells() {
  if (!location.hash.startsWith(CELLS_LINK)) return;
  const index = document.getElementById("cells");
  const input = index.querySelector("input");
  input.value = new URLSearchParams(location.hash.slice(1)).get("cells");
  input.oninput();
  index.open = true;
  index.scrollIntoView();
}

for (const table of document.querySelectorAll("table")) {
  const hasHeadings = !table.classList.contains("outputs");
  const rows = hasHeadings ? bodyRows(table) : [...table.rows];
  if (hasHeadings && rows.length > 1) makeSortable(table);
  if (rows.length >= FEWEST_FILTERED_ROWS || table.closest("#cells")) addFilter(table, rows);
}

for (const link of document.querySelectorAll(".plot a")) {
  const title = document.createElementNS(link.namespaceURI, "title");
  title.textContent = decodeURIComponent(link.href.baseVal.slice(CELLS_LINK.length));
  link.prepend(title);
  link.removeAttribute("target");
}

// A second click on the same link changes no hash.
addEventListener("click", (event) => event.target.closest("a") && setTimeout(showLinkedCells));
addEventListener("hashchange", showLinkedCells);
showLinkedCells();
