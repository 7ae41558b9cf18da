/** The runs: kept up to date, narrowed by the search and the conditions, and chosen for the charts. */

import { Refusal, answerTo, ask, report } from "./source.js";
import { change, redraw, setting, settings, toggled } from "./view.js";

/** @import {Contents, Group, News, Run} from "./types.js" */

const POLL_EVERY = 700; // milliseconds
const PATIENCE = 10_000; // for an answer, before the server counts as lost
const REDRAW_EVERY = 30_000; // with no news, so that "2 min ago" stays true
export const MOST_UNASKED = 200;

/** @type {Map<number, Run>} */
const byNumber = new Map();
/** @type {News | null} */
let latest = null;
let receivedAt = 0;
let lost = "";
let askedFor = "";
let wake = () => {};

export const news = () => latest;

/** Why there is no news, or "". */
export const whyLost = () => lost;

/** The server's time, or a report's. */
export const now = () => (latest?.now ?? 0) + (report ? 0 : (Date.now() - receivedAt) / 1000);

/** @param {number} number */
export const runNumbered = (number) => byNumber.get(number);

/** The newest first. */
export const allRuns = () => [...byNumber.values()].sort((a, b) => (b.started ?? 0) - (a.started ?? 0));

/** @type {Record<string, (run: Run) => boolean>} */
export const STATES = {
  running: (run) => run.status === "running",
  attention: (run) => run.attention !== "",
  finished: (run) => run.status === "finished",
};

/** Those that meet the conditions, and hold each word of the search. */
export function matchingRuns(state = setting("state")) {
  const matching = latest?.matching && new Set(latest.matching);
  const words = setting("search").toLowerCase().split(/\s+/).filter(Boolean);
  const isInState = Object.hasOwn(STATES, state) ? STATES[state] : () => true;
  return allRuns().filter((run) => {
    const text = words.length ? [run.name, run.status, run.owner, run.host, run.task, ...run.tags].join(" ") : "";
    return (matching?.has(run.number) ?? true) && isInState(run) && words.every((w) => text.toLowerCase().includes(w));
  });
}

/** Those that match and are ticked. New runs join them, unless some were picked out. */
export function chosenRuns() {
  const [only, hidden] = [new Set(settings("only")), new Set(settings("hide"))];
  return matchingRuns().filter((run) => (only.size ? only.has(run.name) : !hidden.has(run.name)));
}

/** Those of the chosen runs that the charts have room for. */
export const drawnRuns = () => chosenRuns().slice(0, setting("all") ? Infinity : MOST_UNASKED);

/** @param {Run} run */
export function toggleRun(run) {
  const name = settings("only").length ? "only" : "hide";
  const names = toggled(settings(name).filter(Boolean), run.name);
  change({ [name]: name === "only" && !names.length ? [""] : names });
}

/** @param {Run[] | null} runs  With null, all. */
export function chooseOnly(runs) {
  change({ hide: null, only: runs && (runs.length ? runs.map((run) => run.name) : [""]) });
}

/** @param {Run[]} runs */
export const numbersOf = (runs) => runs.map((run) => run.number);

/** @param {Run[]} runs */
export const versionOf = (runs) => runs.reduce((sum, run) => sum + run.version, 0);

/**
 * The metrics and media of some runs, once they have come.
 * @param {Run[]} runs
 * @returns {Contents | undefined}
 */
export function contentsOf(runs) {
  const shapes = runs.map((run) => run.shape);
  return answerTo(["contents"], { runs: numbersOf(runs) }, shapes).data;
}

/**
 * The runs by setting, each group with its seeds.
 * @param {Run[]} runs
 * @returns {Group[] | undefined}
 */
export function groupsOf(runs) {
  const states = runs.map((run) => run.status + run.shape);
  return answerTo(["groups"], { runs: numbersOf(runs).reverse() }, states).data;
}

function question() {
  const columns = settings("column").filter((id) => id.startsWith("metric:"));
  return { where: settings("where"), columns: columns.map((id) => id.slice("metric:".length)) };
}

/** Asks at once, if the view needs other news than the last. */
export function followView() {
  if (JSON.stringify(question()) !== askedFor) wake();
}

/** Asks for news for as long as the page is open and in sight. A report is asked once. */
export async function followRuns() {
  document.addEventListener("visibilitychange", () => wake());
  if (!report) setInterval(redraw, REDRAW_EVERY);
  do {
    askedFor = JSON.stringify(question());
    const timer = setTimeout(() => latest && setLost("The server is not answering."), PATIENCE);
    try {
      take(await ask(["news"], { cursor: latest?.cursor, ...question() }));
      setLost("");
    } catch (error) {
      setLost(error instanceof Refusal ? error.message : "The server is lost. Is `reporting ui` still running?");
    }
    clearTimeout(timer);
    if (!lost && (latest?.unread || JSON.stringify(question()) !== askedFor)) continue;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      if (!document.hidden) setTimeout(wake, POLL_EVERY);
    });
  } while (!report);
}

/** @param {News} fresh */
function take(fresh) {
  if (fresh.cursor === latest?.cursor) return;
  const present = new Set(fresh.present);
  for (const run of fresh.runs) byNumber.set(run.number, run);
  for (const number of byNumber.keys()) if (!present.has(number)) byNumber.delete(number);
  [latest, receivedAt] = [fresh, Date.now()];
  redraw();
}

/** @param {string} why */
function setLost(why) {
  if (why !== lost) redraw();
  lost = why;
}
