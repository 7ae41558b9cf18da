/** The curves of one metric in one chart. Only those that are missing or have grown are asked for. */

import { numbersOf } from "../runs.js";
import { Refusal, ask } from "../source.js";
import { redraw } from "../view.js";

/** @import {Curve, Run} from "../types.js" */
/** @typedef {{x: string, smoothing: number, window: number[] | null, points: number, superseded: boolean}} Detail */

export class Curves {
  problem = "";
  /** Rises with each answer. */
  version = 0;
  /** @type {Map<number, {detail: string, version: number, x: string, curve?: Curve}>} */
  #byRun = new Map();
  #isBusy = false;

  /** @param {string} metric */
  constructor(metric) {
    this.metric = metric;
  }

  /**
   * What there is now, which may be coarser or older than what is on its way.
   * @param {Run[]} runs
   * @param {Detail} detail
   */
  of(runs, detail) {
    const key = JSON.stringify(detail);
    const stale = runs.filter(({ number, version }) => {
      const held = this.#byRun.get(number);
      return held?.detail !== key || held.version !== version;
    });
    if (stale.length && !this.#isBusy) this.#fetch(stale, detail);
    const held = runs.map((run) => this.#byRun.get(run.number));
    return held.flatMap((each) => (each?.x === detail.x && each.curve ? [each.curve] : []));
  }

  get isBusy() {
    return this.#isBusy;
  }

  /**
   * @param {Run[]} runs
   * @param {Detail} detail
   * @returns {Promise<Curve[]>}
   */
  ask(runs, { x, smoothing, ...options }) {
    return ask(["curves", this.metric, x, smoothing], { runs: numbersOf(runs), ...options });
  }

  /**
   * @param {Run[]} runs
   * @param {Detail} detail
   */
  async #fetch(runs, detail) {
    /** @type {Curve[]} */
    let curves = [];
    [this.#isBusy, this.problem] = [true, ""];
    try {
      curves = await this.ask(runs, detail);
    } catch (error) {
      if (!(error instanceof Refusal)) return; // the server is lost, and its return redraws the page
      this.problem = error.message;
    } finally {
      this.#isBusy = false;
    }
    const [key, byRun] = [JSON.stringify(detail), new Map(curves.map((curve) => [curve.run, curve]))];
    for (const { number, version } of runs)
      this.#byRun.set(number, { detail: key, version, x: detail.x, curve: byRun.get(number) });
    this.version++;
    redraw();
  }
}
