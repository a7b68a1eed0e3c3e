// The view: track, backbone, sorting and the pair to compare. The address alone holds it, and `show` draws it.
// Every rank is worked out when the site is built.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const wanted = (name) => new URLSearchParams(location.search).get(name) ?? "";
const shownTrack = () => document.querySelector("[data-track]:not([hidden])");
const builtOrder = new Map(all(".sortable").map((table) => [table, [...table.tBodies[0].rows]]));

function change(values) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
  show();
}

// Sets a list to the address's value, or to a default if it has no such option.
function choose(list, value, fallback = 0) {
  list.value = value;
  if (list.selectedIndex < 0) list.selectedIndex = Math.min(fallback, list.length - 1);
  return list.value;
}

function filter(backbone) {
  for (const item of all("[data-backbone]")) {
    const labels = [item.dataset.backbone, item.dataset.backbone.replace(/ #\w{6}$/, "")];
    item.hidden = backbone !== "" && !labels.includes(backbone) && !("always" in item.dataset);
  }
  for (const chart of all("[data-view]")) chart.hidden = chart.dataset.view !== backbone;
  for (const cell of all("[data-open]")) {
    // A name that covers several sets of weights keeps the open ranks, since each set has a first of its own.
    const isOwn = backbone !== "" && cell.dataset.exact === backbone;
    cell.dataset.rank = isOwn ? cell.dataset.own : cell.dataset.open;
    if (cell.classList.contains("rank")) cell.textContent = cell.dataset.rank;
  }
  for (const table of all(".sortable")) {
    table.closest(".tier").querySelector(".none").hidden = all("tbody tr:not([hidden])", table).length > 0;
  }
}

function sort(table, column, ascending) {
  const rows = [...builtOrder.get(table)];
  for (const heading of table.tHead.rows[0].cells) {
    heading.removeAttribute("aria-sort");
    if (heading.dataset.column !== column) continue;
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const text = (row) => row.cells[heading.cellIndex].firstChild.textContent.trim();
    const number = (words) => parseFloat(words.replace(/^[≥≤]/, ""));
    const order = heading.classList.contains("text") ? (a, b) => a.localeCompare(b) : (a, b) => number(a) - number(b);
    // Dashes go last, whichever the direction.
    rows.sort((a, b) => (text(a) === "–") - (text(b) === "–") || order(text(a), text(b)) * (ascending ? 1 : -1) || 0);
  }
  if (rows.some((row, place) => row !== table.tBodies[0].rows[place])) table.tBodies[0].append(...rows);
}

function differenceInWords(found, { metric, sign }) {
  if (!found) return "These two were tested on different images, so they cannot be paired.";
  const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(3);
  const isSeparated = found.low > 0 || found.high < 0;
  const outcome = isSeparated ? `${sign * found.value > 0 ? "A" : "B"} is better.` : "They are not separated.";
  const evidence = Math.min(...found.seeds) > 1 ? "" : " With one run on a side, that is evidence about these models, not their methods.";
  return `${outcome} In ${metric}, A − B is ${signed(found.value)}, with a 95% interval of ${signed(found.low)} to ${signed(found.high)} over ` +
    `${found.seeds.join(" and ")} seeds and ${found.images.toLocaleString("en")} paired images.${evidence}`;
}

async function compare(section) {
  const rows = all(".sortable", section).flatMap((table) => builtOrder.get(table)).filter((row) => row.dataset.label);
  const isLikely = (row) => !row.hidden && !row.classList.contains("unranked") && row.dataset.key !== wanted("a");
  const likely = rows.filter(isLikely).map((row) => rows.indexOf(row));
  const pair = ["a", "b"].map((side) => {
    byId(side).replaceChildren(...rows.map((row) => new Option(row.dataset.label, row.dataset.key)));
    const isGiven = rows.some((row) => row.dataset.key === wanted(side));
    return choose(byId(side), wanted(side), isGiven ? 0 : likely.shift() ?? 0);
  });
  byId("compare").hidden = rows.length < 2;
  byId("difference").textContent = "";
  if (rows.length < 2) return;
  const words = await pairedDifference(...pair).then(
    (found) => differenceInWords(found, section.dataset),
    () => "The entries' figures could not be loaded.",
  );
  if (byId("a").value === pair[0] && byId("b").value === pair[1]) byId("difference").textContent = words;
}

function show() {
  const track = choose(byId("track"), wanted("track"));
  for (const section of all("[data-track]")) section.hidden = section.dataset.track !== track;
  filter(all(".backbones").map((list) => choose(list, wanted("backbone")))[0]);
  for (const table of all(".sortable", shownTrack())) sort(table, wanted("sort"), wanted("order") === "up");
  compare(shownTrack());
}

async function exportView() {
  const { text, keys } = await load(byId("export").dataset.csv);
  const [header, ...lines] = text.match(/(?:"[^"]*"|[^"\r\n])+/g) ?? [];
  const lineOf = new Map(keys.map((key, place) => [key, lines[place]]));
  const shown = all("tr[data-key]:not([hidden])", shownTrack()).map((row) => lineOf.get(row.dataset.key));
  saveFile(`${shownTrack().dataset.track}.csv`, "text/csv", [header, ...shown, ""].join("\r\n"));
}

byId("track").addEventListener("change", ({ target }) => change({ track: target.value, a: "", b: "" }));
for (const list of all(".backbones")) list.addEventListener("change", () => change({ backbone: list.value }));
for (const side of ["a", "b"]) {
  byId(side).addEventListener("change", () => change({ track: byId("track").value, a: byId("a").value, b: byId("b").value }));
}
for (const heading of all(".sortable thead th")) {
  heading.firstChild.addEventListener("click", () => {
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : heading.classList.contains("text") || heading.cellIndex === 0;
    change({ sort: heading.dataset.column, order: ascending ? "up" : "" });
  });
}
for (const link of all("a[data-to]")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    location.hash = "ranks";
    change({ track: link.dataset.to, a: "", b: "" });
    byId("ranks").scrollIntoView();
  });
}
byId("export").addEventListener("click", exportView);
addEventListener("pageshow", ({ persisted }) => persisted && show());
addEventListener("popstate", show);
for (const controls of all(".controls")) controls.hidden = false;
show();
