// What the other scripts share. Users' text reaches the page only through `element`, and plotly through `plotlyText`.

const report = JSON.parse(document.getElementById("data").textContent, (_, value) =>
  typeof value?.float64 === "string" ? floatsOf(value.float64) : value,
);

const GREY = "#c9cfd8";
const PLOT_CONFIG = {
  displayModeBar: false,
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
  responsive: true,
  doubleClick: "reset",
};

function floatsOf(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return Array.from(new Float64Array(bytes.buffer));
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** plotly reads tags in its labels, links among them. */
function plotlyText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Five digits, and more for a score just short of perfect. */
function numberText(value) {
  if (!Number.isFinite(value)) return "NaN";
  const rounded = Number(value.toPrecision(5));
  if (Math.abs(value) >= 1e5 && Math.abs(value) < 1e15) return Math.round(value).toLocaleString("en");
  if ((rounded === 1 || rounded === 100) && rounded !== value) return String(value);
  return rounded !== 0 && Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

function plotLayout(xaxis, yaxis) {
  const axis = { gridcolor: "#eef0f4", zeroline: false, automargin: true, exponentformat: "e", separatethousands: true };
  return {
    margin: { l: 44, r: 10, t: 10, b: 36 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#626d7d" },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", align: "left", font: { color: "#1a2230", size: 12 } },
    xaxis: { ...axis, showline: true, linecolor: GREY, ...xaxis },
    yaxis: { ...axis, nticks: 7, ticklabelstandoff: 5, minorloglabels: "complete", ...yaxis },
  };
}

/** A click on a point whose `customdata` is a group gives that group a colour, or takes it away. */
function drawPlot(plot, traces, layout) {
  const isNew = !plot.data;
  Plotly.react(plot, traces, layout, PLOT_CONFIG);
  if (isNew) plot.on("plotly_click", ({ points: [point] }) => Number.isInteger(point.customdata) && selection.toggle(point.customdata));
}

/** Adds a card to `grid`. `draw(plot, remark)` is called once it is near the screen, and again after each `redraw`. */
function chartCard(grid, title, subtitle, draw) {
  const plot = element("div", { className: "plot" });
  const remark = element("p", { className: "remark" });
  const heading = element("h3", {}, title, element("span", { className: "aside" }, ` ${subtitle}`));
  grid.append(element("div", { className: "card chart" }, heading, plot, remark));
  let near = false;
  let stale = true;
  function drawIfStale() {
    if (stale) draw(plot, remark);
    stale = false;
  }
  function onScroll(entries) {
    near = entries.at(-1).isIntersecting;
    if (near) drawIfStale();
  }
  new IntersectionObserver(onScroll, { rootMargin: "400px" }).observe(plot);
  addEventListener("beforeprint", drawIfStale);
  return function redraw() {
    stale = true;
    if (near) requestAnimationFrame(drawIfStale);
  };
}

/** Which groups are in colour. A group keeps its colour for as long as it is chosen. */
const selection = {
  colours: new Map(report.colours.slice(0, report.coloured).map((colour, group) => [group, colour])),
  listeners: [],

  toggle(group) {
    if (!this.colours.delete(group)) {
      const own = report.colours[group % report.colours.length];
      const used = new Set(this.colours.values());
      this.colours.set(group, [own, ...report.colours].find((colour) => !used.has(colour)) ?? own);
    }
    this.listeners.forEach((listener) => listener());
  },

  watch(listener) {
    this.listeners.push(listener);
    listener();
  },
};
