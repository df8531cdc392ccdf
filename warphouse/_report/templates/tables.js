function sort(heading) {
  const table = heading.closest("table");
  const was = heading.ariaSort;
  const descending = was ? was === "ascending" : heading.classList.contains("number");
  for (const each of table.tHead.rows[0].cells) each.removeAttribute("aria-sort");
  heading.ariaSort = descending ? "descending" : "ascending";
  const key = (body) => {
    const cell = body.rows[0].cells[heading.cellIndex];
    return "value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent;
  };
  const keyed = [...table.tBodies].map((body) => [key(body), body]);
  keyed.sort(([a], [b]) => (a === "") - (b === "") || ((a > b) - (a < b)) * (descending ? -1 : 1));
  table.append(...keyed.map(([, body]) => body));
}

// A box that scrolls sideways would cut a number at its edge, so a table that is too wide wraps its rows instead.
function fitTable(box) {
  const table = box.querySelector("table");
  if (!table || !box.clientWidth) return;
  const labels = [...table.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.rows) {
    for (const cell of row.cells) cell.dataset.label = labels[cell.cellIndex];
  }
  box.classList.remove("wrapped");
  box.classList.toggle("wrapped", table.offsetWidth > box.clientWidth + 1);
}

// A box's height changes too when rows are unfolded, found or replaced.
const tableSizes = new ResizeObserver((changes) => {
  requestAnimationFrame(() => changes.forEach(({ target }) => fitTable(target)));
});
for (const box of document.querySelectorAll(".scroll")) {
  fitTable(box);
  tableSizes.observe(box);
  new MutationObserver(() => fitTable(box)).observe(box, { childList: true });
}

function unfoldLinkedRow() {
  const row = document.getElementById(location.hash.slice(1));
  if (!row?.closest(".folded") || row.offsetParent) return;
  row.closest(".folded").classList.remove("folded");
  row.scrollIntoView();
}
addEventListener("hashchange", unfoldLinkedRow);
unfoldLinkedRow();

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sort(target.closest("th"));
  else if (target.closest(".unfold")) target.closest(".folded").classList.remove("folded");
});
