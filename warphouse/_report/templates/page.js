const dark = matchMedia("(prefers-color-scheme: dark)");

async function embed(chart) {
  const width = chart.clientWidth;
  const look = `${width} ${dark.matches}`;
  if (!width || look === chart.look) return; // A hidden chart waits until it is shown.
  chart.look = look;
  chart.spec ??= chart.firstElementChild.textContent;
  const style = getComputedStyle(document.body);
  const [soft, line] = ["--soft", "--line"].map((name) => style.getPropertyValue(name));
  const text = { labelColor: soft, titleColor: soft, labelFontSize: 12, titleFontSize: 12, titleFontWeight: "normal" };
  const config = {
    background: "transparent",
    font: style.fontFamily,
    view: { stroke: null },
    legend: text,
    axis: { ...text, gridColor: line, domainColor: line, tickColor: line },
  };
  const options = { config, actions: false, renderer: "svg", tooltip: { theme: dark.matches ? "dark" : "light" } };
  // Vega-Lite warns of any fit where the height follows the data, so the fit goes into the Vega that it compiles.
  const patch = (compiled) => ({ ...compiled, autosize: { type: "fit-x", contains: "padding" } });
  chart.view?.finalize();
  const { view } = await vegaEmbed(chart, { ...JSON.parse(chart.spec), width }, { ...options, patch });
  // A finger does not hover, so a tap shows the tooltip.
  view.addEventListener("click", (event, item) => view.tooltip()(null, event, item, item?.tooltip));
  chart.view = view;
}

function redraw(chart) {
  chart.drawn = Promise.resolve(chart.drawn).then(() => embed(chart));
  return chart.drawn;
}

const chartWidths = new ResizeObserver((changes) => {
  requestAnimationFrame(() => changes.forEach(({ target }) => redraw(target)));
});

function draw(within) {
  const charts = [...within.querySelectorAll(".chart")];
  for (const chart of charts) chartWidths.observe(chart);
  return Promise.all(charts.map(redraw));
}

dark.addEventListener("change", () => draw(document));
draw(document);
