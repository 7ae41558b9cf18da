// Sorting, and choosing groups in the ranking.

const WHOLE_TABLE = 20; // rows

function makeSortable(table) {
  for (const heading of table.querySelectorAll("th[data-first]")) {
    heading.addEventListener("click", () => {
      const turned = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")];
      const order = turned ?? heading.dataset.first;
      table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", order);
      const cellOf = (row) => row.cells[heading.cellIndex];
      const sign = order === "ascending" ? 1 : -1;
      const body = table.tBodies[0];
      body.append(...[...body.rows].sort((one, other) => compareCells(cellOf(one), cellOf(other), sign)));
    });
  }
}

/** Numbers come first, then text, then what is absent, whichever way the column is sorted. */
function compareCells(one, other, sign) {
  const kind = (cell) => ("number" in cell.dataset ? 0 : ["", "-"].includes(cell.textContent.trim()) ? 2 : 1);
  if (kind(one) !== kind(other)) return kind(one) - kind(other);
  if (kind(one) === 0) return sign * (one.dataset.number - other.dataset.number);
  return sign * one.textContent.localeCompare(other.textContent, "en", { numeric: true });
}

function makeSelectable(row) {
  const group = Number(row.dataset.group);
  const box = row.querySelector("input");
  box.addEventListener("change", () => selection.toggle(group));
  selection.watch(() => {
    box.checked = selection.colours.has(group);
    row.style.setProperty("--colour", selection.colours.get(group) ?? "");
  });
}

/** A long table scrolls in its card, until the reader asks for all of it. */
function makeExpandable(card) {
  const count = card.querySelector("tbody").rows.length;
  if (card.classList.toggle("whole", count <= WHOLE_TABLE)) return;
  const all = `Show all ${count.toLocaleString("en")} rows`;
  const button = element("button", { className: "expander" }, all);
  button.onclick = () => (button.textContent = card.classList.toggle("whole") ? "Show fewer" : all);
  card.after(button);
}
