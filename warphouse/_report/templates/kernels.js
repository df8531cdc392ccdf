const linesOf = (listing) => [...listing.querySelectorAll("p:not(.file)")];
const heatOf = (line) => Number(line.style.getPropertyValue("--heat"));
const hottestOf = (lines) => lines.reduce((best, line) => (heatOf(line) > heatOf(best) ? line : best), lines[0]);

// A listing is one stop of the Tab key, at this line.
function makeCurrent(line) {
  for (const each of linesOf(line.parentNode)) each.tabIndex = each === line ? 0 : -1;
}

function centreLine(line) {
  makeCurrent(line);
  line.parentNode.scrollTop = line.offsetTop - line.parentNode.clientHeight / 2;
}

// Marks the lines of both listings that share its source line, and shows the hottest on the other side.
function chooseLine(line) {
  const belongs = (each) => each === line || (line.dataset.at !== undefined && each.dataset.at === line.dataset.at);
  for (const listing of line.closest(".code").querySelectorAll(".listing")) {
    for (const each of linesOf(listing)) each.ariaSelected = String(belongs(each));
    const hottest = hottestOf(linesOf(listing).filter(belongs));
    if (hottest && listing !== line.parentNode) centreLine(hottest);
  }
  makeCurrent(line);
}

function moveInListing(event) {
  const lines = linesOf(event.target.parentNode);
  const moves = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15, Home: -Infinity, End: Infinity, Enter: 0, " ": 0 };
  if (!(event.key in moves)) return;
  event.preventDefault();
  const place = lines.indexOf(event.target) + moves[event.key];
  const line = lines[Math.min(Math.max(place, 0), lines.length - 1)];
  chooseLine(line);
  line.focus();
}

function showPanel(body, shown) {
  const more = body.rows[1];
  more.hidden = !shown;
  body.querySelector(".open").ariaExpanded = String(shown);
  const waiting = more.querySelector("template");
  if (!waiting) return;
  waiting.replaceWith(waiting.content);
  draw(more);
  for (const listing of more.querySelectorAll(".listing")) {
    for (const line of linesOf(listing)) line.role = "option";
    centreLine(hottestOf(linesOf(listing)));
  }
}

const kernelSearch = document.querySelector("#kernels input");
const rowText = (body) => [...body.rows[0].cells].map((cell) => cell.textContent).join(" ");

function panelText(body) {
  const panel = body.querySelector("template")?.content ?? body;
  return [...panel.querySelectorAll(".full, .callers")].map((part) => part.textContent).join(" ");
}

// A full name shows only in its panel, so the status says how many rows match for no visible reason.
function searchKernels() {
  const section = kernelSearch.closest("section");
  const bodies = [...section.querySelector("table").tBodies];
  const words = kernelSearch.value.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (text) => words.every((word) => text.toLowerCase().includes(word));
  const found = bodies.filter((body) => hasWords(`${rowText(body)} ${panelText(body)}`));
  const unseen = found.filter((body) => !hasWords(rowText(body))).length;
  for (const body of bodies) body.hidden = !found.includes(body);
  section.classList.toggle("searched", words.length > 0);
  const count = `${found.length} of ${bodies.length} kernels${unseen ? `, ${unseen} by full name or caller` : ""}`;
  section.querySelector("[role=status]").textContent = !words.length ? "" : found.length ? count : "No kernel matches.";
}

function openLinkedKernel(fragment) {
  const body = /^#kernel-\d+$/.test(fragment) && document.querySelector(fragment);
  if (!body) return;
  kernelSearch.value = "";
  searchKernels();
  if (!body.offsetParent) body.closest("section").classList.remove("folded");
  showPanel(body, true);
  body.scrollIntoView();
  body.querySelector(".open").focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  const opened = target.closest(".open")?.closest("tbody");
  const line = target.closest(".listing p:not(.file)");
  const fragment = target.closest("a")?.getAttribute("href");
  if (opened) showPanel(opened, opened.rows[1].hidden);
  else if (line) chooseLine(line);
  else if (fragment === location.hash) openLinkedKernel(fragment); // No hashchange follows.
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches(".listing p")) moveInListing(event);
});
kernelSearch?.addEventListener("input", searchKernels);
addEventListener("hashchange", () => openLinkedKernel(location.hash));
// By then the charts above the table have their heights.
draw(document).then(() => openLinkedKernel(location.hash));
