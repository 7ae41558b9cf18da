/**
 * Draws a chart on a canvas. plotly is too slow for 2,000 curves. Bokeh is quick enough, but draws nothing without
 * inline styles, which the content policy refuses. `python -m benchmarks.dashboard --libraries` measures both.
 */

import { colourOf, mixed } from "../theme.js";
import { Axis } from "./axis.js";

/** @import {AxisKind, Range, Tick} from "./axis.js" */
/** @import {Theme} from "../theme.js" */
/** @import {Mark} from "../types.js" */

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {number} colour  The number of its run or group.
 * @property {ArrayLike<number>} x
 * @property {ArrayLike<number>} y
 * @property {"line" | "faint" | "superseded" | "dots" | "rings"} look
 * @property {number} [run]
 * @property {number} [dash]  Tells the metrics of one chart apart.
 * @property {ArrayLike<number>} [low]  With `high`, a band around it.
 * @property {ArrayLike<number>} [high]
 * @property {string} [address]  Where a click on it leads.
 */

/** @typedef {{lines: Line[], marks: (Mark & {colour: number})[], x: AxisKind, y: AxisKind}} Scene */
/** @typedef {{x: Axis, y: Axis, hidesValues: boolean}} Frame  With a log scale, values at or below 0 are hidden. */

export const FONT = "11px system-ui, sans-serif";
export const DASHES = [[], [7, 4], [2, 3], [9, 3, 2, 3]];
const CROWDED = 12_000; // points, beyond which lines are one pixel thick: those are drawn many times faster
const DOT_SPACING = 9; // pixels between points, from which each gets a dot
const TOP = 16;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scene} scene
 * @param {number} width
 * @param {number} height
 * @param {Theme} theme
 * @returns {Frame}
 */
export function drawScene(pen, scene, width, height, theme) {
  const frame = frameOf(scene);
  pen.font = FONT;
  drawAxes(pen, scene, frame, width, height, theme);
  pen.save();
  clipTo(pen, frame);
  const behind = scene.lines.filter((line) => line.look === "faint" || line.look === "superseded");
  const front = scene.lines.filter((line) => line.look !== "faint" && line.look !== "superseded");
  const isCrowded = front.reduce((sum, line) => sum + line.x.length, 0) > CROWDED;
  for (const line of behind) drawLine(pen, line, frame, theme, 1);
  for (const line of scene.lines) drawBand(pen, line, frame, theme);
  for (const line of front) drawLine(pen, line, frame, theme, isCrowded ? 1 : 1.6);
  pen.restore();
  drawMarks(pen, scene, frame, theme);
  return frame;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 */
export function clipTo(pen, { x, y }) {
  pen.beginPath();
  pen.rect(x.start - 4, y.end - 4, x.end - x.start + 8, y.start - y.end + 8);
  pen.clip();
}

/**
 * The y axis spans every value in sight, so that no spike is cut off.
 * @param {Scene} scene
 * @returns {Frame}
 */
function frameOf(scene) {
  const [from, to] = scene.x.range ?? [-Infinity, Infinity];
  const [xs, ys, around] = /** @type {Range[]} */ ([0, 1, 2].map(() => [Infinity, -Infinity]));
  let hidesValues = false;
  for (const line of scene.lines) {
    for (const values of [line.y, line.low ?? [], line.high ?? []]) {
      for (let n = 0; n < values.length; n++) {
        const at = line.x[n];
        const value = values[n];
        const isInside = from <= at && at <= to;
        widen(xs, at);
        if (scene.y.log && value <= 0) hidesValues ||= isInside && values === line.y;
        else widen(isInside ? ys : around, value);
      }
    }
  }
  const hasLines = scene.lines.some((line) => line.look !== "dots" && line.look !== "rings");
  const x = new Axis(scene.x, xs, hasLines ? 0 : 0.06);
  return { x, y: new Axis(scene.y, ys[0] <= ys[1] ? ys : around, 0.05), hidesValues };
}

/**
 * @param {Range} range
 * @param {number} value
 */
function widen(range, value) {
  if (value < range[0] && value > -Infinity) range[0] = value;
  if (value > range[1] && value < Infinity) range[1] = value;
}

/**
 * Also gives the axes their pixels, which depend on the labels.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {number} width
 * @param {number} height
 * @param {Theme} theme
 */
function drawAxes(pen, scene, { x, y }, width, height, theme) {
  const widest = (/** @type {Tick[]} */ ticks) => Math.max(0, ...ticks.map(({ text }) => pen.measureText(text).width));
  const yTicks = y.ticks(Math.max(3, Math.round(height / 55)));
  [x.start, x.end] = [Math.max(34, Math.ceil(widest(yTicks)) + 12), width - 14];
  const isWhole = !scene.x.isTime && scene.lines.every((line) => Number.isInteger(line.x[line.x.length >> 1] ?? 0));
  const xTicks = x.ticks(Math.max(2, Math.round((x.end - x.start) / 90)), isWhole);
  const isSlanted = scene.x.categories && widest(xTicks) + 8 > (x.end - x.start) / xTicks.length;
  [y.start, y.end] = [height - 36 - (isSlanted ? Math.min(60, 0.7 * widest(xTicks)) : 0), TOP];

  pen.fillStyle = theme.grid;
  for (const { value } of yTicks) pen.fillRect(x.start, Math.round(y.place(value)), x.end - x.start, 1);
  for (const { value } of xTicks) pen.fillRect(Math.round(x.place(value)), y.end, 1, y.start - y.end + 4);
  Object.assign(pen, { fillStyle: theme.quiet, textAlign: "right", textBaseline: "middle" });
  for (const { value, text } of yTicks) pen.fillText(text, x.start - 7, y.place(value));
  for (const { value, text } of xTicks) {
    const half = isSlanted ? 0 : pen.measureText(text).width / 2;
    pen.save();
    pen.translate(Math.min(x.place(value) + half, width - 1), y.start + 13);
    if (isSlanted) pen.rotate(-Math.PI / 4);
    pen.fillText(isSlanted && text.length > 16 ? `${text.slice(0, 6)}…${text.slice(-9)}` : text, 0, 0);
    pen.restore();
  }
  pen.textAlign = "center";
  pen.fillText(scene.x.label, (x.start + x.end) / 2, height - 8, x.end - x.start);
}

/**
 * A superseded stretch is shaded too, since its line may be the same as the one that took its place.
 * @param {CanvasRenderingContext2D} pen
 * @param {Line} line
 * @param {Frame} frame
 * @param {Theme} theme
 */
function drawBand(pen, { x: xs, low, high, colour, look }, { x, y }, theme) {
  if (!low && look !== "superseded") return;
  pen.fillStyle = colourOf(colour, theme);
  pen.globalAlpha = 0.16;
  if (look === "superseded")
    pen.fillRect(x.place(xs[0]), y.end, x.place(xs[xs.length - 1]) - x.place(xs[0]), y.start - y.end);
  if (!low || !high) return;
  pen.beginPath();
  for (let n = 0; n < xs.length; n++) pen.lineTo(x.place(xs[n]), y.place(high[n]));
  for (let n = xs.length - 1; n >= 0; n--)
    pen.lineTo(x.place(xs[n]), low[n] <= 0 && y.kind.log ? y.start : y.place(low[n]));
  pen.fill();
}

/**
 * A line breaks at a value that has no place. A point with no neighbour, or with room around it, gets a dot.
 * @param {CanvasRenderingContext2D} pen
 * @param {Line} line
 * @param {Frame} frame
 * @param {Theme} theme
 * @param {number} thickness
 */
export function drawLine(pen, line, { x, y }, theme, thickness) {
  const { look, x: xs, y: ys } = line;
  const isScatter = look === "dots" || look === "rings";
  const colour = look === "superseded" ? theme.quiet : colourOf(line.colour, theme);
  // Pale and not transparent, or noisy lines would add up and drown the one in front.
  pen.strokeStyle = pen.fillStyle = look === "faint" ? mixed(colour, theme.paper, 0.66) : colour;
  pen.globalAlpha = look === "dots" ? 0.85 : 1;
  pen.lineWidth = thickness;
  pen.lineJoin = "bevel";
  pen.setLineDash(DASHES[(line.dash ?? 0) % DASHES.length]);
  const isSparse = x.place(xs[xs.length - 1]) - x.place(xs[0]) > DOT_SPACING * (xs.length - 1) && look !== "faint";
  const radius = isScatter ? 4 : xs.length === 1 ? 3 : 2;
  /** @type {Path2D | undefined} */
  let dots;
  let isJoined = false;
  pen.beginPath();
  for (let n = 0; n < xs.length; n++) {
    const left = x.place(xs[n]);
    const top = y.place(ys[n]);
    if (!Number.isNaN(top)) {
      if (isJoined) pen.lineTo(left, top);
      else pen.moveTo(left, top);
      if (isScatter || isSparse || (!isJoined && Number.isNaN(y.place(ys[n + 1])))) {
        (dots ??= new Path2D()).moveTo(left + radius, top);
        dots.arc(left, top, radius, 0, 2 * Math.PI);
      }
    }
    isJoined = !isScatter && !Number.isNaN(top);
  }
  pen.stroke();
  pen.setLineDash([]);
  if (dots) pen[look === "rings" ? "stroke" : "fill"](dots);
}

/**
 * Along the top: a cross for a NaN, a triangle for an alert, and a dotted rule for a restart.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scene} scene
 * @param {Frame} frame
 * @param {Theme} theme
 */
function drawMarks(pen, scene, { x, y }, theme) {
  pen.globalAlpha = 1;
  let lastCross = { left: -Infinity, colour: -1 };
  for (const mark of scene.marks) {
    const left = Math.round(x.place(mark.x));
    const isCovered = mark.kind === "nan" && mark.colour === lastCross.colour && Math.abs(left - lastCross.left) < 9;
    if (isCovered || !(x.start - 1 <= left && left <= x.end + 1)) continue;
    if (mark.kind === "nan") lastCross = { left, colour: mark.colour };
    pen.strokeStyle = pen.fillStyle = colourOf(mark.colour, theme);
    pen.lineWidth = 1.5;
    if (mark.kind === "restart") {
      for (let top = y.end; top < y.start; top += 6) pen.fillRect(left, top, 1, 2);
      pen.fill(new Path2D(`M${left - 2} 4l8 4.5l-8 4.5z`));
    } else if (mark.kind === "nan") pen.stroke(new Path2D(`M${left - 3} 5l6 6m0 -6l-6 6`));
    else {
      pen.fillStyle = mark.kind === "error" ? theme.bad : mark.kind === "warning" ? theme.warning : theme.quiet;
      pen.fill(new Path2D(`M${left} 2l6 11h-12z`));
      pen.fillStyle = theme.paper;
      pen.fill(new Path2D(`M${left - 0.6} 6h1.2v3.4h-1.2zm0 4.4h1.2v1.2h-1.2z`));
    }
  }
}
