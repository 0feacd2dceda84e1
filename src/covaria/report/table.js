"use strict";
const table = document.querySelector("table.sortable");
const alphabet = new Intl.Collator(undefined, { numeric: true });

function enableSorting() {
  const headings = [...table.tHead.rows[0].cells];
  // Every sort starts from the ranking, so that ties stay in its order in either direction.
  const ranked = [...table.tBodies[0].rows];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const isNumber = "numeric" in heading.dataset;
    const keyed = ranked.map((row) => {
      const cell = row.cells[column];
      return { row, key: isNumber ? Number(cell.dataset.value) : cell.textContent };
    });
    // A missing number goes last in either direction.
    const byNumber = (a, b) => Number.isNaN(a) - Number.isNaN(b) || sign * (a - b) || 0;
    keyed.sort((a, b) => (isNumber ? byNumber(a.key, b.key) : sign * alphabet.compare(a.key, b.key)));
    table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    table.parentElement.scrollTop = 0;
  }));
}

function enableSearch(box) {
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const rows = [...table.tBodies[0].rows].map((row) => {
    const names = [...row.cells].filter((cell) => cell.classList.contains("name"));
    return { row, text: plain(names.map((cell) => cell.textContent).join(" ")) };
  });
  const search = () => {
    const words = plain(box.value).split(/\s+/).filter(Boolean);
    rows.forEach(({ row, text }) => { row.hidden = !words.every((word) => text.includes(word)); });
    const count = rows.filter(({ row }) => !row.hidden).length.toLocaleString("en");
    document.getElementById("matches").textContent = words.length
      ? `${count} of ${rows.length.toLocaleString("en")} rows match “${box.value.trim()}”`
      : "";
    table.classList.toggle("searched", words.length > 0);
    table.parentElement.scrollTop = 0;
  };
  box.addEventListener("input", search);
  // After Back, a browser may restore the box's text, or clear it, without an input event.
  window.addEventListener("pageshow", () => setTimeout(search));
}

// On a phone the page scrolls as a whole, so a very long table would bury the plots.
function foldLongTable(button) {
  if (table.tBodies[0].rows.length <= 100) return;
  table.classList.add("folded");
  button.hidden = false;
  button.addEventListener("click", () => {
    table.classList.remove("folded");
    button.hidden = true;
  });
}

// On a phone the cautions start folded, so that the findings are on the first screen.
function foldNotes(notes) {
  const phone = matchMedia("screen and (max-width: 700px)");
  const fit = () => { notes.open = !phone.matches; };
  phone.addEventListener("change", fit);
  window.addEventListener("beforeprint", () => { notes.open = true; });
  fit();
}

if (table) enableSorting();
document.querySelectorAll("#search").forEach(enableSearch);
document.querySelectorAll("#more").forEach(foldLongTable);
document.querySelectorAll("#notes").forEach(foldNotes);
