// Filtering and sorting. The page is complete without this file: every rank is worked out when it is built.
"use strict";

const track = document.getElementById("track");
const backbone = document.getElementById("backbone");

function filter() {
  for (const section of document.querySelectorAll("[data-track]")) {
    section.hidden = track.value !== "" && section.dataset.track !== track.value;
  }
  for (const item of document.querySelectorAll("[data-backbone]")) {
    const shown = backbone.value === "" || item.dataset.backbone === backbone.value || "always" in item.dataset;
    item.style.display = shown ? "" : "none";
  }
  for (const cell of document.querySelectorAll("[data-open]")) {
    cell.textContent = backbone.value === "" ? cell.dataset.open : cell.dataset.own;
  }
}

function sort(heading) {
  const words = heading.classList.contains("text");
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : words || heading.cellIndex === 0;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const body = heading.closest("table").tBodies[0];
  const text = (row) => row.cells[heading.cellIndex].textContent.trim();
  const order = (a, b) => (words ? a.localeCompare(b) : parseFloat(a) - parseFloat(b)) * (ascending ? 1 : -1);
  // Dashes go last, whichever the direction.
  body.append(...[...body.rows].sort((a, b) => (text(a) === "–") - (text(b) === "–") || order(text(a), text(b)) || 0));
}

track.addEventListener("change", filter);
backbone.addEventListener("change", filter);
for (const button of document.querySelectorAll(".sortable thead button")) {
  button.addEventListener("click", () => sort(button.parentElement));
}
filter();
