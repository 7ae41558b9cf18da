/** A metric's chart with its tools. The view holds its scale, its zoom, and the other metrics that it shows. */

import { h } from "../dom.js";
import { checkbox, icon, iconButton, menu, remarks } from "../parts/controls.js";
import { searched } from "../parts/sections.js";
import { isInSight } from "../parts/sight.js";
import { numbersOf, runNumbered, versionOf } from "../runs.js";
import { answerTo, report } from "../source.js";
import { colourOf } from "../theme.js";
import { change, redraw, setting, settings, toggled } from "../view.js";
import { Curves } from "./curves.js";
import { DASHES } from "./draw.js";
import { Plot } from "./plot.js";
import { saveCsv, savePicture } from "./save.js";

/** @import {Range} from "./axis.js" */
/** @import {Detail} from "./curves.js" */
/** @import {Line, Scene} from "./draw.js" */
/** @import {Curve, Group, Mean, Run, Series} from "../types.js" */
/**
 * @typedef {object} Context  What all the charts of a page share.
 * @property {Run[]} runs
 * @property {Series[]} metrics
 * @property {Group[]} [groups]
 * @property {boolean} [fadesLeftOut]  Whether a run that counts in no group is faint.
 */

const MOST_KEPT = 60; // charts, with their curves and canvases
const MOST_OFFERED = 50;

/** @type {Map<string, Chart>} */
const charts = new Map();

/**
 * @param {Series} metric
 * @param {Context} context
 */
export function chartCard(metric, context) {
  let chart = charts.get(metric.id);
  if (isInSight(metric.id)) {
    charts.delete(metric.id);
    charts.set(metric.id, (chart ??= new Chart(metric)));
    const [oldest] = charts.keys();
    if (charts.size > MOST_KEPT && !isInSight(oldest)) charts.delete(oldest);
    chart.update(context);
  }
  const isCurrent = chart?.runs.join() === numbersOf(context.runs).join();
  return h(
    "figure.card.chart",
    { key: metric.id, "data-card": metric.id, class: settings("wide").includes(metric.id) && "wide" },
    h("figcaption", h("h3", metric.title), chart?.tools(context)),
    chart && isCurrent ? [chart.plot.element, chart.footer()] : h("div.plot"),
  );
}

/**
 * Brings a run's lines to the front in every chart, since colours repeat among many runs.
 * @param {Run | null} run
 */
export function emphasiseRun(run) {
  for (const [id, { plot }] of charts) {
    if (isInSight(id)) plot.emphasise(plot.scene?.lines.filter((line) => run && line.run === run.number) ?? []);
  }
}

class Chart {
  /** @type {number[]} */
  runs = [];
  /** @type {Series[]} */
  #shown = [];
  /** @type {Map<string, Curves>} */
  #curves = new Map();
  /** @type {string[]} */
  #remarks = [];
  #drawn = "";
  #isMenuOpen = false;
  #search = "";

  /** @param {Series} metric */
  constructor(metric) {
    this.metric = metric;
    this.plot = new Plot(metric.title);
    this.plot.onZoom = (ranges) => {
      const changes = Object.entries(ranges).map(([axis, range]) => [
        `${axis}:${metric.id}`,
        range && rangeText(range),
      ]);
      change(Object.fromEntries(changes));
    };
  }

  /** @param {string} name */
  #own(name) {
    return `${name}:${this.metric.id}`;
  }

  /**
   * The more runs, the fewer points of each. The thinner keeps the spikes however few there are.
   * @param {Run[]} runs
   * @returns {Detail}
   */
  #detail(runs) {
    const points =
      runs.length > 64 ? 160 : runs.length > 16 ? 480 : settings("wide").includes(this.metric.id) ? 4000 : 1600;
    const x = this.metric.unit === "sample" ? "time" : setting("x") || "tick";
    const window = rangeOf(setting(this.#own("x")));
    return { x, smoothing: +setting("smoothing") || 0, window, points, superseded: !!setting("superseded") };
  }

  /** @param {Context} context */
  update({ runs, groups, metrics, fadesLeftOut }) {
    const detail = this.#detail(runs);
    const others = settings(this.#own("with")).flatMap((id) => metrics.find((each) => each.id === id) ?? []);
    this.#shown = [this.metric, ...others];
    const parts = this.#shown.map(({ id, title }, place) => {
      const held = this.#curves.get(id) ?? new Curves(id);
      this.#curves.set(id, held);
      const { x, smoothing, points, window } = detail;
      const question = { points, window, groups: groups?.map((group) => group.counted) };
      const answer = groups && answerTo(["means", id, x, smoothing], question, versionOf(runs));
      /** @type {Mean[] | undefined} */
      const means = answer?.data;
      const curves = held.of(runs, detail);
      return {
        held,
        curves,
        means,
        place,
        suffix: others.length ? ` · ${title}` : "",
        version: [id, held.version, answer?.key],
      };
    });
    this.runs = numbersOf(runs);
    this.plot.element.ariaBusy = String(parts.some(({ held }) => held.isBusy));
    const y = { label: "", log: !!setting(this.#own("log")), range: rangeOf(setting(this.#own("y"))) };
    const state = JSON.stringify([this.runs, groups, detail, y, parts.map((part) => part.version)]);
    if (state === this.#drawn && this.plot.scene) return this.plot.show(this.plot.scene);
    this.#drawn = state;

    const label = {
      tick: this.metric.unit,
      time: this.metric.unit === "sample" ? "time since the start" : "training time",
    }[detail.x];
    /** @type {Scene} */
    const scene = {
      lines: [],
      marks: [],
      y,
      x: { label: label ?? detail.x, isTime: detail.x === "time", range: rangeOf(setting(this.#own("x"))) },
    };
    const said = new Set(parts.map(({ held }) => held.problem));
    for (const { curves, means, place, suffix } of parts) {
      for (const curve of curves.toReversed()) {
        const group = groups?.findIndex((each) => each.runs.includes(curve.run)) ?? -1;
        const hasMean = means?.some((mean) => mean.group === group && mean.x.length) ?? false;
        const isBehind = hasMean || !!(fadesLeftOut && !groups?.[group]?.counted.includes(curve.run));
        const name = runNumbered(curve.run)?.name;
        const style = {
          label: `${name}${suffix}`,
          run: curve.run,
          ...this.#lookOf(place, groups?.[group]?.colour ?? curve.run),
        };
        const marks = curve.marks.filter((mark) => !place || mark.kind === "nan");
        scene.lines.push(...linesOf(curve, style, isBehind, detail.superseded));
        scene.marks.push(...marks.map((mark) => ({ ...mark, colour: style.colour, text: `${name}: ${mark.text}` })));
        said.add(curve.remark ?? "");
      }
      for (const { group, remark, ...points } of means ?? []) {
        const { label, colour = 0, counted = [] } = groups?.[group] ?? {};
        if (!curves.some((curve) => counted.includes(curve.run))) continue;
        const name = `${label}${suffix}${detail.smoothing ? " (smoothed)" : ""}`;
        scene.lines.push({ ...points, label: name, ...this.#lookOf(place, colour), look: "line" });
        said.add(remark);
      }
    }
    this.#remarks = [...said].filter(Boolean).slice(0, 3);
    this.plot.show(scene);
  }

  /**
   * The metrics of several runs differ by their dashes, and those of one run by their colours.
   * @param {number} place  Of the metric among those that are shown.
   * @param {number} colour  Of the run or group.
   */
  #lookOf(place, colour) {
    return this.runs.length > 1 ? { colour, dash: place } : { colour: colour + place, dash: 0 };
  }

  /** @param {Context} context */
  tools(context) {
    const [log, isWide] = [this.#own("log"), settings("wide").includes(this.metric.id)];
    const isZoomed = setting(this.#own("x")) || setting(this.#own("y"));
    const widen = () => change({ wide: toggled(settings("wide"), this.metric.id) });
    const ontoggle = (/** @type {{target: HTMLDetailsElement}} */ { target }) => {
      this.#isMenuOpen = target.open;
      redraw();
    };
    return h(
      "div.tools",
      isZoomed && h("button.plain.reset", { onclick: () => this.plot.onZoom?.({ x: null, y: null }) }, "reset zoom"),
      h(
        "button.plain.log",
        { onclick: () => change({ [log]: !setting(log) }), "aria-pressed": !!setting(log), title: "Log scale" },
        "log",
      ),
      iconButton("wide", "Enlarge", { onclick: widen, "aria-pressed": isWide }),
      menu(icon("more"), this.#isMenuOpen && this.#menu(context), { ontoggle, title: "Save, zoom, or add a metric" }),
    );
  }

  /** @param {Context} context */
  #menu({ runs, metrics }) {
    const { metric, plot } = this;
    const name = this.#own("with");
    const fitting = metrics.filter((each) => each.id !== metric.id && each.unit === metric.unit);
    const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
      this.#search = target.value;
      redraw();
    };
    const offer = (/** @type {Series} */ { id, title }) =>
      checkbox(title, settings(name).includes(id), () => change({ [name]: toggled(settings(name), id) }));
    return [
      h("button.plain", { onclick: () => plot.scene && savePicture(metric.title, plot.scene) }, "Save as a picture"),
      h(
        "button.plain",
        { onclick: () => this.#saveCsv(runs) },
        report ? "Save this report's points as CSV" : "Save as CSV",
      ),
      h("button.plain", { onclick: () => plot.zoom(0.25) }, "Zoom in"),
      fitting.length > 0 &&
        h("input", { type: "search", placeholder: "Add a metric", "aria-label": "Add a metric", oninput }),
      h("div.options", searched(fitting, this.#search).slice(0, MOST_OFFERED).map(offer)),
    ];
  }

  footer() {
    const dashes = this.#shown.map(({ title }, n) => {
      const { colour, dash } = this.#lookOf(n, this.runs[0]);
      const stroke = this.runs.length === 1 && colourOf(colour);
      const line = h("path", { d: "M0 4h26", stroke, "stroke-dasharray": DASHES[dash % DASHES.length].join(" ") });
      return h("span", h("svg.dash", { viewBox: "0 0 26 8" }, line), title);
    });
    const hidden = this.plot.frame?.hidesValues ? ["The log scale hides the values at or below 0."] : [];
    return h("footer", dashes.length > 1 && h("p.legend", dashes), remarks([...this.#remarks, ...hidden]));
  }

  /**
   * Every point in the zoomed range, as it was reported.
   * @param {Run[]} runs
   */
  async #saveCsv(runs) {
    const detail = { ...this.#detail(runs), smoothing: 0, points: 0 };
    const [from, to] = detail.window ?? [-Infinity, Infinity];
    /** @type {(string | number)[][]} */
    const rows = [["run", "metric", detail.x === "tick" ? this.metric.unit : detail.x, "value"]];
    for (const { id, title } of this.#shown) {
      for (const { run, x, y } of await new Curves(id).ask(runs, detail)) {
        const name = runs.find((each) => each.number === run)?.name;
        x.forEach((at, n) => name && from <= at && at <= to && rows.push([name, title, at, y[n]]));
      }
    }
    saveCsv(this.metric.title, rows);
    redraw();
  }
}

/**
 * The values as they were reported stay in sight behind a mean or a smoothed line, so that neither hides a spike.
 * @param {Curve} curve
 * @param {{label: string, colour: number, dash: number}} style
 * @param {boolean} isBehind
 * @param {boolean} withSuperseded
 */
function linesOf({ x, y, smooth, superseded = [], partial }, style, isBehind, withSuperseded) {
  const named = (/** @type {string} */ what) => ({ ...style, label: `${style.label} (${what})` });
  /** @type {Line[]} */
  const lines = [{ ...style, x, y, look: smooth || isBehind ? "faint" : "line" }];
  if (smooth && !isBehind) lines.push({ ...named("smoothed"), ...smooth, look: "line" });
  if (partial) lines.push({ ...named("ranks missing"), ...partial, look: "rings" });
  for (const stretch of withSuperseded ? superseded : [])
    lines.push({ ...named("superseded"), ...stretch, look: "superseded" });
  return lines;
}

/**
 * @param {string} text
 * @returns {Range | null}
 */
function rangeOf(text) {
  const [from, to] = text.split(",").map(Number);
  return from < to && Number.isFinite(from) && Number.isFinite(to) ? [from, to] : null;
}

/**
 * With no more digits than tell its ends apart on a screen.
 * @param {Range} range
 */
function rangeText([from, to]) {
  const digits = Math.ceil(Math.log10(Math.max(Math.abs(from), Math.abs(to)) / (to - from))) + 4;
  return [from, to].map((end) => +end.toPrecision(Math.min(17, digits || 17))).join();
}
