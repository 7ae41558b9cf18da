/** An axis: where a value lies on it, and its labelled ticks. */

import { numberText } from "../format.js";

/** @typedef {[number, number]} Range */
/** @typedef {{label: string, log?: boolean, range?: Range | null, isTime?: boolean, categories?: string[]}} AxisKind */
/** @typedef {{value: number, text: string}} Tick */

/** @type {[number, string][]} */
const TIME_UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];
/** @type {[number, string][]} */
const MULTIPLES = [
  [1e12, "T"],
  [1e9, "B"],
  [1e6, "M"],
  [1e3, "k"],
];
const FAR = 1e6; // pixels. A canvas drops a line that leads much further off it.

/** So that no difference overflows. */
const quarter = (/** @type {number} */ value) => value / 4;

export class Axis {
  /** The pixels of its two ends. */
  start = 0;
  end = 1;

  /**
   * @param {AxisKind} kind
   * @param {Range} extent  Of the data. It is shown with a `margin`, unless the kind has a range.
   * @param {number} margin
   */
  constructor(kind, extent, margin) {
    this.kind = kind;
    this.transform = kind.log ? Math.log10 : quarter;
    const asked = kind.range?.map(this.transform).every(Number.isFinite) ? kind.range : null;
    const [low, high] = (asked ?? (extent[0] <= extent[1] ? extent : [1, 1])).map(this.transform);
    const room = high > low ? (asked ? 0 : margin * (high - low)) : (margin && Math.abs(low) / 10) || 0.25;
    this.low = low - room;
    this.high = high + room;
  }

  /**
   * The pixel of a value; NaN if it has none.
   * @param {number} value
   */
  place(value) {
    const share = (this.transform(value) - this.low) / (this.high - this.low);
    const isDrawable = Number.isFinite(value) && !(this.kind.log && value <= 0);
    return isDrawable ? Math.max(-FAR, Math.min(FAR, this.start + share * (this.end - this.start))) : NaN;
  }

  /** @param {number} pixel */
  valueAt(pixel) {
    return this.#restored(this.low + ((pixel - this.start) / (this.end - this.start)) * (this.high - this.low));
  }

  /** @param {number} transformed */
  #restored(transformed) {
    const value = this.kind.log ? 10 ** transformed : 4 * transformed;
    return Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value));
  }

  /**
   * About `count` round values. With `whole`, none lies between two whole numbers.
   * @param {number} count
   * @returns {Tick[]}
   */
  ticks(count, whole = false) {
    const [low, high] = [this.#restored(this.low), this.#restored(this.high)];
    if (this.kind.categories) return this.kind.categories.map((text, value) => ({ value, text }));
    if (this.kind.log && this.high - this.low > 0.8) return this.#logTicks(count);
    const [unit, suffix] = (this.kind.isTime && TIME_UNITS.find(([each]) => high - low >= 3 * each)) || [1, "s"];
    const step = unit * Math.max(roundStep((high / count - low / count) / unit), whole && high - low >= 1 ? 1 : 0);
    const first = Math.ceil(low / step);
    const values = Array.from({ length: 2 * count + 2 }, (_, n) => (first + n) * step).filter((each) => each <= high);
    const size = Math.max(Math.abs(low), Math.abs(high));
    const digits = Math.max(1, Math.min(16, Math.ceil(Math.log10(size / step)) + 2 || 1));
    if (this.kind.isTime)
      return values.map((value) => ({ value, text: `${numberText(value / unit, digits)} ${suffix}` }));
    const [multiple, letter] = (size < 1e15 && MULTIPLES.find(([each]) => size >= 2 * each && step >= each / 10)) || [
      1,
      "",
    ];
    return values.map((value) => ({
      value,
      text: Math.abs(value) < 1000 ? numberText(value, digits) : numberText(value / multiple, digits) + letter,
    }));
  }

  /** @param {number} count */
  #logTicks(count) {
    const decades = this.high - this.low;
    const stride = Math.ceil(decades / (count + 1));
    const factors = decades * 3 <= count + 2 ? [1, 2, 5] : decades * 2 <= count + 2 ? [1, 3] : [1];
    const values = [];
    for (let power = Math.floor(this.low / stride) * stride; power <= this.high; power += stride) {
      values.push(...factors.map((factor) => Number(`${factor}e${power}`)));
    }
    return values
      .filter((value) => this.low <= Math.log10(value) && Math.log10(value) <= this.high)
      .map((value) => ({ value, text: value >= 1e6 ? value.toExponential().replace("+", "") : numberText(value) }));
  }
}

/**
 * The nearest of 1, 2 and 5 times a power of ten.
 * @param {number} rough
 */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * (rough < 1.5 * power ? 1 : rough < 3.5 * power ? 2 : rough < 7.5 * power ? 5 : 10);
}
