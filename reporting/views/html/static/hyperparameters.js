// Each hyperparameter against a metric, with a dot for each run.

function showHyperparameters() {
  const [against, logScale] = ["against", "log-scores"].map((id) => document.getElementById(id));
  const grid = document.getElementById("hyperparameter-charts");
  const axes = report.hyperparameters.axes;
  grid.classList.toggle("pairs", [1, 2, 4].includes(axes.length));
  const redraws = axes.map((axis) =>
    chartCard(grid, axis.title, "", (plot, remark) => drawHyperparameter(plot, remark, axis, against.selectedIndex, logScale.checked)),
  );
  const redrawAll = () => redraws.forEach((redraw) => redraw());
  document.querySelector("#hyperparameters h2").addEventListener("change", redrawAll);
  selection.watch(redrawAll);
}

function drawHyperparameter(plot, remark, axis, metric, logScale) {
  const { runs, metrics } = report.hyperparameters;
  const colourOf = (run) => selection.colours.get(run.group) ?? "#aab3c0";
  // Runs of one category are set a little apart, so that none hides another.
  const width = axis.categories && runs.length > axis.categories.length ? 0.3 : 0;
  const placeOf = (run) => axis.places[run.group] + width * (((runs.indexOf(run) * 0.618) % 1) - 0.5);
  const trace = (some, about) => ({
    x: some.map(placeOf),
    text: some.map((run) => [run.name, `${axis.title}=${axis.texts[run.group]}`, about(run)].map(plotlyText).join("<br>")),
    customdata: some.map((run) => run.group),
    mode: "markers",
    hoverinfo: "text",
    cliponaxis: false,
  });
  const counted = runs.filter((run) => run.scores[metric] !== null).reverse();
  const leftOut = runs.filter((run) => run.left_out);
  const dots = {
    ...trace(counted, (run) => `${metrics[metric]}: ${numberText(run.scores[metric])}`),
    y: counted.map((run) => run.scores[metric]),
    marker: { color: counted.map(colourOf), size: runs.length > 60 ? 7 : 9, opacity: 0.85, line: { color: "white", width: 1 } },
    cliponaxis: true,
  };
  const crosses = {
    ...trace(leftOut, (run) => `left out: ${run.left_out}`),
    y: leftOut.map(() => 0),
    yaxis: "y2",
    marker: { symbol: "x-thin", size: 7, line: { width: 2, color: "#b45309" } },
  };
  const layout = plotLayout(hyperparameterAxis(axis), {
    title: { text: plotlyText(metrics[metric]), standoff: 8 },
    type: logScale ? "log" : "linear",
    domain: [leftOut.length ? 0.1 : 0, 1],
  });
  layout.xaxis.anchor = "free";
  layout.yaxis2 = { domain: [0, 0.1], range: [-1, 1], visible: false, fixedrange: true };
  drawPlot(plot, leftOut.length ? [dots, crosses] : [dots], layout);
  remark.textContent = logScale && dots.y.some((value) => value <= 0) ? "A log scale hides the values at or below 0." : "";
}

function hyperparameterAxis({ categories, log }) {
  if (!categories) return { type: log ? "log" : "linear", nticks: 6, minorloglabels: "complete" };
  const ticktext = categories.map((text) => plotlyText(text.length > 30 ? `${text.slice(0, 29)}…` : text));
  return { type: "linear", tickvals: [...categories.keys()], ticktext, range: [-0.5, categories.length - 0.5], showgrid: false };
}
