/** A chart on the page: its canvas, and what the pointer and the keys do there. */

import { h, render } from "../dom.js";
import { durationText, numberText } from "../format.js";
import { THEMES, colourOf, themeName } from "../theme.js";
import { redraw } from "../view.js";
import { clipTo, drawLine, drawScene } from "./draw.js";

/** @import {Range} from "./axis.js" */
/** @import {Frame, Line, Scene} from "./draw.js" */
/** @typedef {{line: Line, index: number}} Point */
/** @typedef {(ranges: {x?: Range | null, y?: Range | null}) => void} OnZoom */

const LEAST_DRAG = 8; // pixels
const MARK_REACH = 7;
const MOST_LISTED = 8;
const MOST_TOLD_APART = 24; // lines, among more of which the one that is pointed at is brought to the front
const KEYS = "Left and right go along a line, up and down to another. Plus and minus zoom, and 0 shows all.";

export class Plot {
  element = document.createElement("div");
  /** @type {Scene | null} */
  scene = null;
  /** @type {Frame | null} */
  frame = null;
  /** @type {OnZoom | null} */
  onZoom = null;
  #canvas = document.createElement("canvas");
  #overlay = document.createElement("canvas");
  #tip = document.createElement("div");
  #drawn = "";
  /** @type {Point | null} */
  #point = null;
  /** @type {PointerEvent | null} */
  #pressed = null;

  /** @param {string} title */
  constructor(title) {
    const { element } = this;
    Object.assign(element, { className: "plot", tabIndex: 0, role: "application", ariaLabel: `${title}. ${KEYS}` });
    Object.assign(this.#tip, { className: "tip", role: "status", hidden: true });
    this.#canvas.width = this.#overlay.width = 0;
    element.append(this.#canvas, this.#overlay, this.#tip);
    element.onpointerdown = (event) => this.#press(event);
    element.onpointermove = (event) => this.#move(event);
    element.onpointerup = (event) => this.#release(event);
    element.onpointerleave = (event) => event.pointerType !== "touch" && this.#pointAt(null);
    element.onpointercancel = element.onblur = () => this.#pointAt((this.#pressed = null));
    element.ondblclick = () => this.onZoom?.({ x: null, y: null });
    element.onkeydown = (event) => this.#key(event);
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  /** @param {Scene} scene */
  show(scene) {
    if (scene !== this.scene) this.#drawn = "";
    this.scene = scene;
    queueMicrotask(() => this.#draw()); // once it is in the document
  }

  /**
   * Zooms around the point that was last pointed at, or the middle.
   * @param {number} factor  Below 1 zooms in.
   */
  zoom(factor, shift = 0) {
    if (!this.frame) return;
    const { x } = this.frame;
    const middle = this.#point && !shift ? x.place(this.#point.line.x[this.#point.index]) : (x.start + x.end) / 2;
    const edge = (/** @type {number} */ end) => x.valueAt(middle + factor * (end - middle) + shift * (x.end - x.start));
    this.onZoom?.({ x: [edge(x.start), edge(x.end)] });
  }

  /**
   * Fades all lines but these.
   * @param {Line[]} lines
   */
  emphasise(lines) {
    this.#overlay.width = 0;
    if (!this.frame || !lines.length) return;
    const [pen, theme] = [this.#cleared(this.#overlay), THEMES[themeName()]];
    const hasSolid = lines.some((line) => line.look === "line");
    clipTo(pen, this.frame);
    pen.fillStyle = `${theme.paper}a0`;
    pen.fillRect(0, 0, this.element.clientWidth, this.element.clientHeight);
    for (const line of lines)
      drawLine(pen, line.look === "faint" && !hasSolid ? { ...line, look: "line" } : line, this.frame, theme, 1.5);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const state = [width, height, devicePixelRatio, themeName()].join();
    if (!this.scene || !width || state === this.#drawn) return;
    this.#drawn = state;
    const hid = this.frame?.hidesValues ?? false;
    this.frame = drawScene(this.#cleared(this.#canvas), this.scene, width, height, THEMES[themeName()]);
    this.element.dataset.lines = String(this.scene.lines.length);
    if (this.frame.hidesValues !== hid) redraw();
    const old = this.#point;
    const line = old && this.scene.lines.find(({ label, look }) => label === old.line.label && look === old.line.look);
    if (!this.#pressed) this.#pointAt(old && line ? { line, index: nearestIndex(line, old.line.x[old.index]) } : null);
  }

  /** @param {HTMLCanvasElement} canvas */
  #cleared(canvas) {
    canvas.width = Math.round(this.element.clientWidth * devicePixelRatio);
    canvas.height = Math.round(this.element.clientHeight * devicePixelRatio);
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  /**
   * A finger only points, so that a swipe scrolls.
   * @param {PointerEvent} event
   */
  #press(event) {
    if (event.pointerType === "touch" || event.button) return;
    this.#pressed = event;
    this.element.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const drag = this.#drag(event);
    if (!this.frame || event.pointerType === "touch") return;
    if (!drag) return this.#pointAt(this.#nearest(event), this.#position(event));
    const { x, y } = this.frame;
    const pen = this.#cleared(this.#overlay);
    this.#tip.hidden = true;
    pen.fillStyle = "#7f8fb040";
    if (drag.axis === "x") pen.fillRect(drag.from, y.end, drag.to - drag.from, y.start - y.end);
    else pen.fillRect(x.start, drag.from, x.end - x.start, drag.to - drag.from);
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const [drag, wasPressed] = [this.#drag(event), this.#pressed];
    this.#pressed = null;
    this.#pointAt(drag ? null : this.#nearest(event), this.#position(event));
    if (drag && this.frame) {
      const ends = [drag.from, drag.to].map((pixel) => this.frame?.[drag.axis].valueAt(pixel) ?? 0);
      this.onZoom?.({ [drag.axis]: [Math.min(...ends), Math.max(...ends)] });
    } else if (wasPressed && this.#point?.line.address) location.hash = this.#point.line.address;
  }

  /**
   * A drag zooms the axis that it mostly follows.
   * @param {PointerEvent} event
   * @returns {{axis: "x" | "y", from: number, to: number} | null}
   */
  #drag(event) {
    if (!this.#pressed || !this.onZoom) return null;
    const [from, to] = [this.#position(this.#pressed), this.#position(event)];
    const axis = Math.abs(to.x - from.x) * 2 >= Math.abs(to.y - from.y) ? "x" : "y";
    return Math.abs(to[axis] - from[axis]) < LEAST_DRAG ? null : { axis, from: from[axis], to: to[axis] };
  }

  /** @param {PointerEvent} event */
  #position(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const lines = this.scene?.lines.filter((line) => line.x.length) ?? [];
    if (!lines.length || event.ctrlKey || event.metaKey || event.altKey) return;
    const { line, index } = this.#point ?? {
      line: lines[0],
      index: nearestIndex(lines[0], this.scene?.x.range?.[1] ?? Infinity),
    };
    const along = (/** @type {number} */ by) => {
      if (event.shiftKey) this.zoom(1, by / 4);
      else this.#pointAt({ line, index: Math.max(0, Math.min(line.x.length - 1, index + (this.#point ? by : 0))) });
    };
    const across = (/** @type {number} */ by) => {
      const other = lines[(lines.indexOf(line) + by + lines.length) % lines.length];
      this.#pointAt({ line: other, index: nearestIndex(other, line.x[index]) });
    };
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.onZoom?.({ x: null, y: null }),
      Enter: () => line.address && (location.hash = line.address),
      Escape: () => this.#pointAt(null),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  /**
   * The real point that is nearest on the screen, so that the tip of a spike can be pointed at.
   * @param {PointerEvent} event
   */
  #nearest(event) {
    if (!this.scene || !this.frame) return null;
    const [at, { x, y }] = [this.#position(event), this.frame];
    let [least, nearest] = [Infinity, /** @type {Point | null} */ (null)];
    for (const line of this.scene.lines) {
      for (let index = 0; index < line.x.length; index++) {
        const left = x.place(line.x[index]);
        const distance = (line.look === "dots" ? 1 : 4) * (left - at.x) ** 2 + (y.place(line.y[index]) - at.y) ** 2;
        if (distance < least && x.start - 1 <= left && left <= x.end + 1)
          [least, nearest] = [distance, { line, index }];
      }
    }
    return nearest;
  }

  /**
   * Marks a point, and tells of it, of the other lines there, and of the marks near the `pointer`.
   * @param {Point | null} point
   * @param {{x: number}} [pointer]
   */
  #pointAt(point, pointer) {
    const { scene, frame } = this;
    this.#point = point;
    this.#overlay.width = 0;
    this.#tip.hidden = true;
    if (!scene || !frame || !(point || pointer)) return;
    const left = point ? frame.x.place(point.line.x[point.index]) : (pointer?.x ?? 0);
    const marks = scene.marks.filter((mark) => Math.abs(frame.x.place(mark.x) - (pointer?.x ?? left)) < MARK_REACH);
    if (point) this.#highlight(point, frame);
    render(
      this.#tip,
      point && pointTexts(scene, point),
      marks.slice(0, 4).map((mark) => h("p", mark.text)),
    );
    this.#tip.hidden = !point && !marks.length;
    const [width, own] = [this.element.clientWidth, this.#tip.offsetWidth];
    this.#tip.style.left = `${Math.max(0, Math.min(width - own, left > width / 2 ? left - own - 14 : left + 14))}px`;
  }

  /**
   * @param {Point} point
   * @param {Frame} frame
   */
  #highlight({ line, index }, frame) {
    const [pen, theme] = [this.#cleared(this.#overlay), THEMES[themeName()]];
    const [left, top] = [frame.x.place(line.x[index]), frame.y.place(line.y[index])];
    if (line.look !== "dots" && (this.scene?.lines.length ?? 0) > MOST_TOLD_APART) this.emphasise([line]);
    Object.assign(pen, { globalAlpha: 1, fillStyle: `${theme.quiet}80`, strokeStyle: theme.paper, lineWidth: 2 });
    pen.fillRect(Math.round(left), frame.y.end, 1, frame.y.start - frame.y.end);
    pen.fillStyle = colourOf(line.colour);
    pen.beginPath();
    pen.arc(left, top, 4.5, 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
  }
}

/**
 * @param {Line} line
 * @param {number} at
 */
function nearestIndex({ x }, at) {
  let index = 0;
  while (index < x.length - 1 && x[index + 1] - at <= at - x[index]) index++;
  return index;
}

/**
 * Of a thinned line, the nearest point may be at another place, which is then named.
 * @param {Scene} scene
 * @param {Point} point
 */
function pointTexts(scene, point) {
  const at = point.line.x[point.index];
  const placeText = (/** @type {number} */ value) =>
    scene.x.categories?.[Math.round(value)] ?? (scene.x.isTime ? durationText(value) : numberText(value, 10));
  const others = scene.lines
    .filter((line) => line !== point.line && line.look === "line" && line.x[0] <= at && at <= line.x[line.x.length - 1])
    .map((line) => ({ line, index: nearestIndex(line, at) }));
  const away = (/** @type {Point} */ { line, index }) => Math.abs(line.y[index] - point.line.y[point.index]) || 0;
  const listed = [point, ...others.sort((a, b) => away(a) - away(b))].slice(0, MOST_LISTED);
  const rows = listed
    .sort((a, b) => b.line.y[b.index] - a.line.y[a.index])
    .map(({ line, index }) => {
      const spread = line.high && line.high[index] > line.y[index] ? line.high[index] - line.y[index] : 0;
      return h(
        "div.entry",
        { class: line === point.line && "pointed" },
        h("i.swatch", { style: `background: ${colourOf(line.colour)}` }),
        h("span", line.label),
        h("small", line.x[index] !== at && `at ${placeText(line.x[index])}`),
        h("b", numberText(line.y[index], line.high ? 4 : 6), spread > 0 && ` ± ${numberText(spread, 2)}`),
      );
    });
  const more = others.length + 1 - listed.length;
  return [h("header", `${scene.x.label} ${placeText(at)}`), rows, more > 0 && h("small", `and ${more} more`)];
}
