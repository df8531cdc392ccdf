function showCosts(section) {
  const { levels, idleLevels, compared, root } = JSON.parse(section.querySelector("script").textContent);
  const [crumbs, icicle, inside] = [".crumbs", ".icicle", ".inside"].map((name) => section.querySelector(name));
  const PARTS = ["compute", "communication", "copy", "idle"];
  const LEAST_COLOURED = 0.01; // Of the step.
  const LEAST_WIDTH = 0.002; // Of the picture. The table below it lists narrower blocks.
  const LEAST_HIDDEN = 0.01; // Of a row's time. Less is not worth a column.
  const MOST_ROWS = 8;

  const total = (node) => node.parts.reduce((sum, time) => sum + time);
  const change = (node) => total(node) - node.base;
  const signed = (ns) => (ns > 0 ? "+" : "") + time(ns);

  function time(ns) {
    const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
    const [size, unit] = units.find(([size]) => Math.abs(ns) >= size * 0.9995) ?? [1, "ns"];
    return `${Number((ns / size).toPrecision(3))} ${unit}`;
  }

  function element(tag, className = "", ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function direction(node) {
    if (!compared || Math.abs(change(node)) < LEAST_COLOURED * total(root)) return "";
    return change(node) > 0 ? "slower" : "faster";
  }

  function opener(path, className, ...content) {
    const button = element("button", className, ...content);
    button.addEventListener("click", () => {
      open(path);
      crumbs.lastElementChild.focus({ preventScroll: true });
    });
    return button;
  }

  // Work that runs beside other work owns none of the step, which is not the same as taking no time.
  const isAllHidden = (node) => !total(node) && node.launches[1] + node.hidden > 0;
  const owned = (node) => (isAllHidden(node) ? "overlapped" : time(total(node)));

  function block(path, left, width) {
    const node = path.at(-1);
    const figure = time(total(node)) + (direction(node) ? ` (${signed(change(node))})` : "");
    const button = opener(path, `block ${direction(node)}`, element("b", "", node.name), element("span", "", figure));
    button.title = `${node.name}: ${figure}`;
    Object.assign(button.style, { left: `${100 * left}%`, width: `${100 * width}%` });
    button.style.setProperty("--change", Math.abs(change(node)) / Math.max(total(node), node.base));
    if (!compared) {
      const shares = node.parts.map((part, index) => {
        const share = element("i", PARTS[index]);
        share.style.width = `${(100 * part) / total(node)}%`;
        return share;
      });
      button.append(element("span", "stack", ...shares));
    }
    return button;
  }

  function placedBelow(path, left, whole) {
    return (path.at(-1).children ?? []).flatMap((child) => {
      const placed = { path: [...path, child], left, width: total(child) / whole };
      left += placed.width;
      return placed.width >= LEAST_WIDTH ? [placed, ...placedBelow(placed.path, placed.left, whole)] : [];
    });
  }

  // A level has a row only if a block is at it. A block also fills the rows above it at which it has no name.
  function drawBelow(path) {
    const placed = placedBelow(path, 0, total(path.at(-1)));
    const shown = levels.filter((level) => placed.some((each) => each.path.at(-1).level === level));
    const rows = shown.map(() => element("div", "row"));
    for (const each of placed) {
      const [above, own] = each.path.slice(-2).map((node) => shown.indexOf(node.level));
      const button = block(each.path, each.left, each.width);
      button.style.setProperty("--rows", own - above);
      rows[own].append(button);
    }
    icicle.replaceChildren(...rows.flatMap((row, depth) => [element("span", "note", shown[depth]), row]));
  }

  function tableRow(path, hasHidden) {
    const node = path.at(-1);
    const name = node.children ? opener(path, "link", node.name) : element("span", "", node.name);
    const hasRow = document.getElementById(`kernel-${node.kernel}`);
    const link = Object.assign(element("a", "", node.name), { href: `#kernel-${node.kernel}` });
    const launches = [...new Set(node.launches.slice(compared ? 0 : 1))].join("→");
    const hasIdle = idleLevels.includes(node.level) || node.parts.at(-1) > 0;
    const hidden = hasHidden ? [node.hidden ? time(node.hidden) : ""] : [];
    const figures = [owned(node), ...hidden, hasIdle ? time(node.parts.at(-1)) : "", launches];
    const cells = figures.map((figure) => element("td", "number", figure));
    if (compared) cells.unshift(element("td", `number ${direction(node)}`, signed(change(node))));
    return element("tr", "", element("td", "", hasRow ? link : name), ...cells);
  }

  function list(path, most = MOST_ROWS) {
    const size = (node) => (compared ? Math.abs(change(node)) : total(node) + node.hidden);
    const children = path.at(-1).children?.toSorted((a, b) => size(b) - size(a));
    const paths = children ? children.slice(0, most).map((child) => [...path, child]) : [path];
    const nodes = paths.map((each) => each.at(-1));
    const hasHidden = nodes.some((node) => node.hidden > LEAST_HIDDEN * total(node));
    const titles = [...(compared ? ["change"] : []), "time", ...(hasHidden ? ["hidden"] : []), "idle", "launches"];
    const listed = levels.filter((level) => nodes.some((node) => node.level === level));
    const heads = [element("td", "", listed.length > 1 ? "name" : listed[0]), ...titles.map((title) => element("td", "number", title))];
    const rows = paths.map((each) => tableRow(each, hasHidden));
    inside.replaceChildren(element("table", "", element("tr", "titles", ...heads), ...rows));
    if (children?.length > most) {
      const showAll = element("button", "link", `Show all ${children.length}`);
      showAll.addEventListener("click", () => list(path, Infinity));
      inside.append(showAll);
    }
  }

  function open(path) {
    const node = path.at(-1);
    crumbs.replaceChildren(...path.map((each, depth) => opener(path.slice(0, depth + 1), "link", each.name)));
    crumbs.lastElementChild.append(`: ${owned(node)}${compared ? ` (${signed(change(node))})` : ""}`);
    drawBelow(path);
    list(path);
  }

  open([root]);
}

document.querySelectorAll("#costs").forEach(showCosts);

// A row that a link names may lie in the folded part of its table.
document.querySelector("#findings").addEventListener("click", ({ target }) => {
  const row = document.getElementById(target.closest("a")?.hash.slice(1));
  if (row && !row.offsetParent) row.closest(".folded")?.classList.remove("folded");
});
