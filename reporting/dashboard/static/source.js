/** Where answers come from: the server, or the data in a report's file. */

import { redraw } from "./view.js";

/** @typedef {(string | number)[]} Subject  What a question is about. A report holds one answer for each. */

/**
 * @typedef {object} Report
 * @property {[Subject, any][]} answers
 * @property {Record<string, string>} files  Each as a data URL.
 * @property {import("./view.js").Changes} start  The view that it opens with.
 * @property {number[]} smoothings  Those that it has curves for.
 * @property {string[]} conditions  Those that chose its runs.
 * @property {string} made
 */

const embedded = (/** @type {string} */ id) => document.getElementById(id)?.textContent ?? "";
/** @type {Report | null} */
export const report = decoded(embedded("report"), bytesOf(embedded("arrays")), 0);
const reportAnswers = new Map(report?.answers.map(([subject, answer]) => [JSON.stringify(subject), answer]));

/** The server answered, and said what is wrong. */
export class Refusal extends Error {}

let awaited = 0;

/**
 * @param {Subject} subject  The question's name, and its leading arguments.
 * @param {object} [options]  Which a report has no way to follow.
 * @returns {Promise<any>}
 */
export function ask(subject, options = {}) {
  const answer = report ? askReport(subject) : askServer(subject, options);
  const weight = subject[0] === "news" ? 0 : 1;
  awaited += weight;
  return answer.finally(() => (awaited -= weight));
}

/** Whether an answer that the page needs is still to come. */
export const isWaiting = () => awaited > 0;

/** @param {Subject} subject */
async function askReport(subject) {
  const answer = reportAnswers.get(JSON.stringify(subject));
  if (answer === undefined) throw new Refusal("This is not in the report. `reporting ui` shows all of a run.");
  if (answer?.refusal) throw new Refusal(answer.refusal);
  return answer;
}

/**
 * @param {Subject} subject
 * @param {object} options
 */
async function askServer(subject, options) {
  const body = JSON.stringify({ subject, options });
  const response = await fetch(location.href, { method: "POST", body });
  if (response.status === 403) throw new Refusal(await response.text());
  if (!response.ok) throw new Error(response.statusText);
  const bytes = await response.arrayBuffer();
  const length = new DataView(bytes).getFloat64(0, true);
  const answer = decoded(new TextDecoder().decode(new Uint8Array(bytes, 8, length)), bytes, 8 + length);
  if (answer?.refusal) throw new Refusal(answer.refusal);
  return answer;
}

/**
 * The address of a run's image, audio or video. A report has none for what it had no room for.
 * @param {number} run
 * @param {string} file
 */
export function fileAddress(run, file) {
  return report ? report.files[file] : `${location.search}&${new URLSearchParams({ run: String(run), file })}`;
}

/** @param {string} base64 */
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes.buffer;
}

/**
 * The reverse of `_encoded` in `page.py`.
 * @param {string} text
 * @param {ArrayBuffer} arrays
 * @param {number} start  Where they begin in it.
 */
function decoded(text, arrays, start) {
  if (!text.includes('"float64"')) return JSON.parse(text); // far quicker
  return JSON.parse(text, (_, value) =>
    Array.isArray(value?.float64) ? new Float64Array(arrays, start + value.float64[0], value.float64[1]) : value,
  );
}

/** @type {Map<string, {key: string, isBusy: boolean, data?: any, problem: string}>} */
const held = new Map();
const MOST_HELD = 500;

/**
 * The latest answer about `subject`, for drawing now. If the `options` or the `version` have changed, it is asked for
 * again, and the page is redrawn when it comes.
 * @param {Subject} subject
 * @param {object} options
 * @param {unknown} version
 * @returns {{key: string, data?: any, problem: string}}  `key` tells one answer from the next.
 */
export function answerTo(subject, options, version) {
  const name = JSON.stringify(subject);
  const key = JSON.stringify([options, version]);
  const slot = held.get(name) ?? { key: "", isBusy: false, problem: "" };
  held.delete(name);
  held.set(name, slot);
  if (held.size > MOST_HELD) held.delete(held.keys().next().value ?? "");
  if (slot.key !== key && !slot.isBusy) {
    slot.isBusy = true;
    ask(subject, options)
      .then(
        (data) => Object.assign(slot, { key, data, problem: "" }),
        (error) => error instanceof Refusal && Object.assign(slot, { key, data: undefined, problem: error.message }),
      )
      .then((isAnswered) => {
        slot.isBusy = false;
        if (isAnswered) redraw();
      });
  }
  return slot;
}
