// The curves: their controls, their legend, and each chart's scale.

const WHOLE_LEGEND = 12; // with more groups, the legend has only those in colour

function showCurves() {
  const [smoothing, logScale, singleRuns] = ["smoothing", "log-scale", "single-runs"].map((id) => document.getElementById(id));
  const view = () => ({ smoothing: Number(smoothing.value), logScale: logScale.checked, singleRuns: singleRuns?.checked });
  const grid = document.getElementById("charts");
  grid.classList.toggle("pairs", [1, 2, 4].includes(report.charts.length));
  const redraws = report.charts.map((chart) =>
    chartCard(grid, chart.title, `by ${chart.unit}`, (plot, remark) => drawCurves(plot, remark, chart, view())),
  );
  const redrawAll = () => redraws.forEach((redraw) => redraw());
  document.querySelector("#curves .controls").addEventListener("input", () => {
    document.getElementById("smoothing-value").value = smoothing.value;
    redrawAll();
  });
  selection.watch(redrawAll);
  showLegend(document.getElementById("legend"));
}

function drawCurves(plot, remark, chart, view) {
  const chosen = chart.groups.filter((lines) => selection.colours.has(lines.group));
  const others = chart.groups.filter((lines) => !chosen.includes(lines));
  const heights = scaleSetters(chosen, view);
  const range = rangeOf(heights, view.logScale);
  const floor = range && 10 ** (range[0] - 1);
  const traces = [
    backgroundTrace(others, view),
    ...[...chosen].reverse().flatMap((lines) => groupTraces(chart, lines, selection.colours.get(lines.group), view, floor)),
    markTrace(chart.groups),
  ];
  const ticks = chart.groups.flatMap((lines) => lines.runs.flatMap((run) => [run.line.ticks[0], run.line.ticks.at(-1)]));
  const fewWholeTicks = ticks.every(Number.isInteger) && Math.max(...ticks) - Math.min(...ticks) < 8;
  const layout = plotLayout(
    { title: { text: plotlyText(chart.unit), standoff: 4 }, exponentformat: "SI", uirevision: "kept", ...(fewWholeTicks && { dtick: 1 }) },
    { type: view.logScale ? "log" : "linear", ...(range && { range }) },
  );
  layout.yaxis2 = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
  drawPlot(plot, traces, layout);
  const hidden = view.logScale && chosen.some((lines) => lines.runs.some((run) => run.line.values.some((value) => value <= 0)));
  remark.textContent = [...chart.remarks, ...(hidden ? ["A log scale hides the values at or below 0."] : [])].join(" ");
}

/** The heights that must be in view. A run that diverged would flatten all the others, so it is there only on demand. */
function scaleSetters(groups, view) {
  return groups.flatMap((lines) => {
    const main = mainLine(lines);
    const runs = view.singleRuns || !groups.some((each) => each.n) ? lines.runs : countedRuns(lines);
    const rests = runs.map(({ line }) => (main && lines.span && !view.singleRuns ? outsideSpan(line.ticks, line.values, lines.span) : line.values));
    return [main?.values, main?.high, view.logScale && lines.mean ? null : main?.low, ...rests].filter(Boolean).flat();
  });
}

/** In plotly's terms, which on a log scale are exponents. Without one, plotly chooses. */
function rangeOf(heights, logScale) {
  const places = (logScale ? heights.map(Math.log10) : heights).filter(Number.isFinite);
  const low = places.reduce((one, other) => Math.min(one, other), Infinity);
  const high = places.reduce((one, other) => Math.max(one, other), -Infinity);
  const margin = 0.06 * (high - low) || 0.1 * Math.abs(high) || 1;
  return places.length && Number.isFinite(margin) ? [low - margin, high + margin] : undefined;
}

function showLegend(legend) {
  const dimming = document.head.appendChild(element("style"));
  const entries = report.groups.map((group, place) => {
    const count = "n" in group && element("span", { className: "aside" }, ` n=${group.n}`);
    const leftOut = group.left_out && element("span", { className: "warning" }, ` + ${group.left_out}`);
    const entry = element("button", { onclick: () => selection.toggle(place) }, group.label, count, leftOut);
    entry.onmouseenter = () => {
      const others = `#charts .trace:not([class*="tracegroup${place}_"])`;
      dimming.textContent = selection.colours.has(place) ? `${others} { opacity: 0.12 !important }` : "";
    };
    entry.onmouseleave = () => dimming.replaceChildren();
    return entry;
  });
  const rest = element("span");
  legend.append(...entries, rest);
  selection.watch(() => {
    dimming.replaceChildren();
    entries.forEach((entry, place) => {
      const colour = selection.colours.get(place);
      entry.setAttribute("aria-pressed", Boolean(colour));
      entry.style.setProperty("--colour", colour ?? "");
      entry.hidden = !colour && entries.length > WHOLE_LEGEND && "rank" in report.groups[place];
    });
    const unlisted = entries.filter((entry) => entry.hidden).length;
    rest.textContent = `${unlisted} more in grey: click a line, or tick its row`;
    rest.hidden = !unlisted;
  });
}
