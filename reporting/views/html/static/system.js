// The job's use of the machine, over the time since its first start.

function showSystem() {
  for (const chart of report.system) {
    chartCard(document.getElementById("system-charts"), chart.title, "", (plot) => drawSystem(plot, chart));
  }
}

function drawSystem(plot, { unit, series }) {
  const traces = series.flatMap(({ label, line }, place) => {
    const colour = report.colours[place % report.colours.length];
    const text = line.ticks.map((time, n) => `${plotlyText(label)} at ${time.toFixed(1)} ${unit}: <b>${numberText(line.values[n])}</b>`);
    const about = { name: plotlyText(label), text, hoverinfo: "text", meta: "main" };
    return [{ ...bandTrace(line, colour, { smoothing: 0 }), showlegend: false }, lineTrace(line.ticks, line.values, { color: colour, width: 1.4 }, about)];
  });
  const layout = plotLayout({ title: { text: unit, standoff: 4 }, rangemode: "tozero" }, { rangemode: "tozero", nticks: 5, exponentformat: "none" });
  drawPlot(plot, traces, { ...layout, showlegend: series.length > 1, legend: { orientation: "h", y: 1, yanchor: "bottom" } });
}
