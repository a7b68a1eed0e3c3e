// Saving a chart: as an SVG file, or as a PDF of its own size through the browser's print dialog.
"use strict";

function saveFile(name, type, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
}

function printAlone(chart) {
  const sheet = document.createElement("div");
  const style = document.createElement("style");
  const size = `${chart.width.baseVal.value + 16}px ${chart.height.baseVal.value + 16}px`;
  style.textContent = `@page { size: ${size}; margin: 0 } @media print { main { display: none } body { padding: 8px 8px 0 } }`;
  sheet.className = "sheet";
  sheet.append(style, chart);
  document.querySelector(".sheet")?.remove();
  document.body.append(sheet);
  addEventListener("afterprint", () => sheet.remove(), { once: true });
  print();
}

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.save) return;
  const chart = target.closest("figure").querySelector("svg").cloneNode(true);
  chart.removeAttribute("style");
  if (target.dataset.save === "pdf") return printAlone(chart);
  const words = `${target.closest("[data-name]")?.dataset.name ?? ""} ${chart.querySelector("title").textContent}`;
  const name = words.trim().toLowerCase().replace("*", " star").replace(/[^\p{L}\d_]+/gu, "-");
  saveFile(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(chart));
});
