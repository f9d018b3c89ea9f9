// Sorting, filtering, copying, and links to cells. The page is whole without it.
"use strict";
const FEWEST_FILTERED_ROWS = 10;
const CELLS_LINK = "#cells=";
const collator = new Intl.Collator("en", { numeric: true });
const bodyRows = (table) => [...table.rows].slice(1);

function sortBy(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const isNumeric = heading.classList.contains("number");
  const keyed = bodyRows(table).map((row) => {
    const cell = row.cells[heading.cellIndex];
    const text = cell.textContent.trim();
    return { row, text, value: parseFloat(cell.dataset.value ?? text.replaceAll(",", "")) };
  });
  // A missing reading is no zero, so it goes last in both directions.
  const byValue = (a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0;
  keyed.sort(isNumeric ? byValue : (a, b) => sign * collator.compare(a.text, b.text));
  table.tBodies[0].append(...keyed.map(({ row }) => row));
  for (const other of table.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function makeSortable(table) {
  for (const heading of [...table.rows[0].cells].filter((one) => one.textContent)) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.onclick = () => sortBy(table, heading);
    heading.append(button);
  }
}

// What a reader sees: not a fold's content, nor a command, which names the other rows too.
function visibleText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.matches(".command")) return "";
  const children = node.matches("details") ? [node.firstElementChild] : [...node.childNodes];
  return children.map(visibleText).join(node.matches("tr, td") ? " " : "");
}

// A word that ends with a slash names whole folders, where * is any and a|b is either.
function asPattern(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  if (!word.endsWith("/")) return new RegExp(escaped, "i");
  const folders = escaped.split("/").map((one) => `(${one.replaceAll("\\*", "[^/]*").replaceAll("\\|", "|")})`);
  return new RegExp(`(^|/)${folders.join("/")}`, "i");
}

function addFilter(table, rows) {
  const label = document.createElement("label");
  const input = Object.assign(document.createElement("input"), { type: "search" });
  const count = document.createElement("output");
  label.className = "filter";
  label.append("Filter ", input, " ", count);
  table.parentNode.before(label);
  const state = (row) => (table.closest("#cells") ? ` state:${row.cells[1].className}` : "");
  let texts;
  input.oninput = () => {
    texts ??= rows.map((row) => visibleText(row).trim() + state(row));
    const patterns = input.value.split(/\s+/).map(asPattern);
    rows.forEach((row, at) => (row.hidden = !patterns.every((one) => one.test(texts[at]))));
    count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} ${table.closest("#cells") ? "cells" : "rows"}`;
  };
}

function goTo(element, block) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block });
}

function showTarget() {
  if (!location.hash.startsWith(CELLS_LINK)) {
    const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
    return target && goTo(target, "start");
  }
  const index = document.getElementById("cells");
  const input = index.querySelector("input");
  input.value = new URLSearchParams(location.hash.slice(1)).get("cells");
  input.oninput();
  index.open = true;
  goTo(index.firstElementChild, "start");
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

for (const plot of document.querySelectorAll(".plot")) {
  const button = Object.assign(document.createElement("button"), { className: "enlarge", textContent: "Enlarge" });
  button.onclick = () => (button.textContent = plot.classList.toggle("enlarged") ? "Fit to the page" : "Enlarge");
  plot.prepend(button);
}

for (const code of document.querySelectorAll("pre.command")) {
  const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch { // as when the page is served without https
      getSelection().selectAllChildren(code);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  };
  code.before(button);
}

// On a phone each row becomes a card, in which a figure stands after its heading.
function makeCards(table) {
  const headings = [...table.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td:not(:first-child, .prose, :has(.swatch))")) {
    if (cell.textContent.trim()) cell.dataset.label = headings[cell.cellIndex];
  }
  table.classList.add("cards");
}
document.querySelectorAll("table.cards").forEach(makeCards);

const sizes = new ResizeObserver((entries) => {
  const boxes = entries.map(({ target }) => target.closest(".scroll"));
  requestAnimationFrame(() => {
    const overflows = boxes.map((box) => box.scrollWidth > box.clientWidth + 1);
    boxes.forEach((box, at) => {
      box.classList.toggle("overflows", overflows[at]);
      if (overflows[at]) box.querySelectorAll("table:not(.cards, .outputs)").forEach(makeCards);
    });
  });
});
for (const part of document.querySelectorAll(".scroll, .scroll > table")) sizes.observe(part);

// Each entry of the history remembers the link by which it was left, so that Back returns there.
const links = [...document.querySelectorAll('a[*|href^="#"]')];
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!links.includes(link) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.scrollRestoration = "manual";
  history.replaceState({ leftBy: links.indexOf(link) }, "");
  history.pushState(null, "", link.href.baseVal ?? link.getAttribute("href"));
  showTarget();
});
addEventListener("popstate", ({ state }) => {
  showTarget();
  if (state) goTo(links[state.leftBy], "center");
});
showTarget();
