// From a chart's lines to plotly's traces. `view` has the reader's choices: smoothing, logScale and singleRuns.

const FEW_POINTS = 30;

/** An exponential moving average that is corrected for its start, as TensorBoard's is. A gap stays a gap. */
function smoothed(values, weight) {
  let sum = 0;
  let total = 0;
  return values.map((value) => {
    if (Number.isNaN(value)) return NaN;
    sum = weight * sum + (1 - weight) * value;
    total = weight * total + (1 - weight);
    return sum / total;
  });
}

function countedRuns(lines) {
  return lines.runs.filter((run) => !run.left_out);
}

/** The line that stands for a group: its mean, or its only run. */
function mainLine(lines) {
  return lines.mean ?? (lines.n === 1 ? countedRuns(lines)[0].line : null);
}

/** The line with a gap where the mean stands for it. */
function outsideSpan(ticks, values, [start, end]) {
  const outside = (place) => ticks[place] < start || ticks[place] > end;
  return values.map((value, place) => (outside(place - 1) || outside(place) || outside(place + 1) ? value : NaN));
}

function lineTrace(x, y, line, more = {}) {
  const known = y.map(Number.isFinite);
  const dotted = y.length <= FEW_POINTS && line.width >= 2;
  // A value between two gaps makes no line, so it needs a dot.
  const size = known.map((_, place) => (dotted || !(known[place - 1] || known[place + 1]) ? 4.5 : 0));
  const hasDots = size.some((each, place) => each && known[place]);
  const marker = { size, color: line.color, opacity: 1, line: { width: 0 } };
  return { x, y, line, hoverinfo: "skip", ...(hasDots ? { mode: "lines+markers", marker } : { mode: "lines" }), ...more };
}

function hoverTexts(chart, heading, line, n = 1) {
  const text = line.ticks.map((tick, place) => {
    const spread = n > 1 ? ` ± ${numberText(line.high[place] - line.values[place])} (n=${n})` : "";
    const at = `${plotlyText(chart.unit)} ${tick.toLocaleString("en", { maximumSignificantDigits: 10 })}`;
    return `${plotlyText(heading)}<br>${at}: <b>${numberText(line.values[place])}</b>${spread}`;
  });
  return { text, hoverinfo: "text" };
}

/** One closed shape for each stretch without a gap. On a log scale, an edge at or below 0 runs off the chart. */
function bandTrace(line, colour, view, floor) {
  const [low, high] = [line.low, line.high].map((edge) => smoothed(edge, view.smoothing));
  const stretches = [[]];
  line.ticks.forEach((_, place) => (Number.isNaN(low[place] + high[place]) ? stretches.push([]) : stretches.at(-1).push(place)));
  const outline = (upper, lower) => stretches.flatMap((places) => [...places.map(upper), ...places.map(lower).reverse(), NaN]);
  const tickAt = (place) => line.ticks[place];
  const edgeOf = (edge) => (place) => (view.logScale && edge[place] <= 0 ? floor : edge[place]);
  const [x, y] = [outline(tickAt, tickAt), outline(edgeOf(high), edgeOf(low))];
  return { x, y, mode: "lines", fill: "toself", fillcolor: `${colour}24`, line: { width: 0 }, hoverinfo: "skip", meta: "band" };
}

function groupTraces(chart, lines, colour, view, floor) {
  const traces = [];
  const main = mainLine(lines);
  const label = report.groups[lines.group].label;
  if (main?.low) traces.push(bandTrace(main, colour, view, floor));
  for (const run of lines.runs.filter((run) => run.line !== main)) {
    const whole = view.singleRuns || run.left_out;
    const values = smoothed(run.line.values, view.smoothing);
    const y = whole ? values : outsideSpan(run.line.ticks, values, lines.span);
    const style = { color: colour, width: run.left_out ? 1.4 : 1, dash: run.left_out ? "2px,3px" : "solid" };
    const hover = hoverTexts(chart, run.left_out ? `${run.name} (left out: ${run.left_out})` : run.name, run.line);
    const meta = run.left_out ? "left out" : "run";
    if (y.some(Number.isFinite)) traces.push(lineTrace(run.line.ticks, y, style, { ...hover, opacity: 0.7, meta }));
  }
  if (main) {
    if (view.smoothing) traces.push(lineTrace(main.ticks, main.values, { color: colour, width: 1 }, { opacity: 0.2, meta: "raw" }));
    const style = { color: colour, width: main.ticks.length > 200 ? 1.4 : 2 };
    const hover = hoverTexts(chart, label, main, lines.n);
    traces.push(lineTrace(main.ticks, smoothed(main.values, view.smoothing), style, { ...hover, meta: "main" }));
  }
  return traces.map((trace, place) => ({ ...trace, uid: `group${lines.group}_${place}` }));
}

/** All the groups that are not in colour as one trace, which keeps hundreds of them quick. */
function backgroundTrace(groups, view) {
  const drawn = groups.filter(mainLine);
  const joined = (valuesOf) => drawn.flatMap((lines) => [...valuesOf(mainLine(lines), lines.group), NaN]);
  const labels = report.groups.map((group) => plotlyText(group.label));
  return {
    x: joined((line) => line.ticks),
    y: joined((line) => smoothed(line.values, view.smoothing)),
    text: joined((line, group) => line.ticks.map(() => labels[group])),
    customdata: joined((line, group) => line.ticks.map(() => group)),
    mode: "lines",
    line: { color: GREY, width: 1 },
    opacity: drawn.length > 30 ? 0.55 : 0.8,
    hoverinfo: "text",
    meta: "background",
  };
}

/** The crosses lie along the top, on an axis of their own, since a NaN has no height. */
function markTrace(groups) {
  const marked = groups.flatMap((lines) => lines.runs.filter((run) => run.mark).map((run) => ({ ...run, group: lines.group })));
  return {
    x: marked.map((run) => run.mark[0]),
    y: marked.map(() => 1),
    text: marked.map((run) => `${plotlyText(run.name)}<br>${plotlyText(run.mark[1])}`),
    marker: { symbol: "x-thin", size: 7, line: { width: 2, color: marked.map((run) => selection.colours.get(run.group) ?? "#94a0b1") } },
    mode: "markers",
    hoverinfo: "text",
    yaxis: "y2",
    cliponaxis: false,
    meta: "marks",
  };
}
