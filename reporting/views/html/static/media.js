// Media: for each name, a slider over the ticks and a panel for each run.

function galleryCard(gallery) {
  const frames = gallery.panels.flatMap((panel) => panel.frames);
  const stops = [...new Map(frames.map((frame) => [frame.tick, frame.at]))].sort(([one], [other]) => one - other);
  const slider = element("input", { type: "range", min: 0, max: stops.length - 1, hidden: stops.length < 2, ariaLabel: gallery.unit });
  const at = element("output");
  const panels = element("div", { className: "panels" });
  // One axis for all its histograms, so that sliding shows how they change.
  const edges = frames.flatMap((frame) => (frame.edges?.length ? [frame.edges[0], frame.edges.at(-1)] : []));
  const axis = [Math.min(...edges), Math.max(...edges)];
  slider.oninput = () => {
    const [tick, text] = stops[slider.value] ?? [0, ""];
    at.value = text;
    panels.replaceChildren(...gallery.panels.map((panel) => panelFigure(panel, tick, axis)));
  };
  slider.value = stops.length - 1;
  slider.oninput();
  const count = gallery.panels.reduce((sum, panel) => sum + panel.count, 0);
  const thinned = frames.length < count && `To keep this file small, it has ${frames.length} of the ${count.toLocaleString("en")} items.`;
  const wide = gallery.panels.length > 1 || frames.some((frame) => frame.columns?.length > 5);
  return element(
    "div",
    { className: `card gallery ${gallery.kind} ${wide ? "wide" : ""}` },
    element("div", { className: "gallery-head" }, element("h3", {}, gallery.title), slider, at),
    panels,
    element("p", { className: "remark" }, thinned),
  );
}

/** A run that has nothing at `tick` shows its latest item before it, and says from when that is. */
function panelFigure(panel, tick, axis) {
  const frame = panel.frames.findLast((each) => each.tick <= tick);
  const run = panel.label !== panel.run && element("span", { className: "aside" }, ` ${panel.run}`);
  const heading = panel.label && element("h4", {}, panel.label, run);
  if (!frame) {
    const why = panel.frames.length ? `Its first item here is from ${panel.frames[0].at}.` : "There was no room for it in this file.";
    return element("figure", {}, heading, element("p", { className: "quiet" }, why));
  }
  const earlier = frame.tick !== tick && element("div", { className: "warning" }, `from ${frame.at}`);
  const about = element("div", { className: "quiet" }, [frame.about, frame.cut].filter(Boolean).join("; "));
  return element("figure", {}, heading, frameContent(frame, axis), element("figcaption", {}, earlier, frame.caption, about));
}

function frameContent(frame, axis) {
  if (frame.problem) return element("p", { className: "notice warning" }, frame.problem);
  if (frame.counts) return histogramBars(frame, axis);
  if (frame.rows) {
    const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
    const body = element("tbody", {}, ...frame.rows.map((cells) => row("td", cells)));
    return element("div", { className: "scrolls" }, element("table", {}, element("thead", {}, row("th", frame.columns)), body));
  }
  if (frame.player !== "image") return element(frame.player, { src: frame.source, controls: true });
  return Object.assign(imageOf(frame), { onclick: () => enlarge(frame) });
}

/** An image that is shown larger than it is keeps sharp pixels. */
function imageOf(frame) {
  const image = element("img", { src: frame.source, alt: frame.caption ?? "" });
  image.onload = () => image.classList.toggle("small", image.naturalHeight < image.height && image.naturalWidth < image.width);
  return image;
}

function enlarge(frame) {
  const dialog = element("dialog", { onclick: () => dialog.close(), onclose: () => dialog.remove() }, imageOf(frame));
  document.body.appendChild(dialog).showModal();
}

/** A bar's area is its count, since bins may differ in width. */
function histogramBars({ edges, counts }, [low, high]) {
  if (!counts.length) return element("p", { className: "notice warning" }, "No value is finite.");
  const places = edges.map((edge) => (high > low ? 100 * ((edge / 2 - low / 2) / (high / 2 - low / 2)) : 50));
  const widths = counts.map((_, bin) => places[bin + 1] - places[bin]);
  const densities = counts.map((count, bin) => count / (widths[bin] || 1));
  const tallest = Math.max(...densities);
  const bars = densities.map((density, bin) => {
    const width = Math.max(widths[bin], 0.3);
    return density ? `M${places[bin]},100h${width}v${-Math.max(1, (100 * density) / tallest)}h${-width}z` : "";
  });
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  path.setAttribute("d", bars.join(""));
  svg.append(path);
  const ends = [low, high].map((end) => element("span", {}, numberText(end)));
  return element("div", {}, svg, element("div", { className: "ends" }, ...ends));
}
