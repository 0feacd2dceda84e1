"use strict";
const table = document.querySelector("table.sortable");
const headings = [...table.tHead.rows[0].cells];
const alphabet = new Intl.Collator(undefined, { numeric: true });

headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const isNumber = heading.classList.contains("number");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[column];
    return { row, key: isNumber ? Number(cell.dataset.value) : cell.textContent };
  });
  // A missing number goes last in either direction.
  const byNumber = (a, b) => Number.isNaN(a) - Number.isNaN(b) || sign * (a - b) || 0;
  keyed.sort((a, b) => (isNumber ? byNumber(a.key, b.key) : sign * alphabet.compare(a.key, b.key)));
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}));
