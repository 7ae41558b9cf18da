/** One run: how it stands, its attempts, and all that it reported. */

import { chartCard } from "../chart/card.js";
import { h } from "../dom.js";
import { agoText, clockText, counted, durationText } from "../format.js";
import {
  choice,
  factList,
  nothing,
  notice,
  searchBox,
  section,
  statusBadge,
  swatch,
  toneOf,
} from "../parts/controls.js";
import { isInSight } from "../parts/sight.js";
import { plainTable, table } from "../parts/table.js";
import { allRuns, now } from "../runs.js";
import { answerTo, report } from "../source.js";
import { setting } from "../view.js";
import { curveSections } from "./curves.js";
import { differences, patchOf } from "./differences.js";
import { galleries } from "./media.js";
import { progressOf } from "./overview.js";

/** @import {Column} from "../parts/table.js" */
/** @import {Alert, Attempt, Details, Run, Series} from "../types.js" */

const SPANS = { kept: "work that was kept", redone: "steps that were redone", waiting: "waiting", hung: "a hang" };
const LAST_ATTEMPTS = 8;

/** @type {Column<Alert>[]} */
const ALERT_COLUMNS = [
  { id: "time", heading: "time", cell: ({ time }) => ({ text: clockText(time), number: time, tone: "quiet" }) },
  { id: "level", heading: "level", cell: ({ level }) => ({ text: level, tone: level }) },
  { id: "alert", heading: "alert", cell: ({ text }) => ({ text, tone: "prose" }) },
];

export function runPage() {
  const run = allRuns().find((each) => each.name === setting("run"));
  if (!run) return nothing(`There is no run "${setting("run")}" here.`);
  const answer = answerTo(["run", run.number], {}, [run.version, run.status, run.seen]);
  /** @type {Details | undefined} */
  const details = answer.data;
  const seen = run.seen && run.status !== "finished" && `last sign of life ${agoText(now() - run.seen)}`;
  return h(
    "div",
    { key: run.number },
    h(
      "header.title",
      h("h1", swatch(run.number), run.name),
      statusBadge(run.status),
      run.tags.map((tag) => h("span.chip", tag)),
      h("span.quiet", seen),
    ),
    answer.problem && notice(answer.problem),
    details && [troubles(run, details), summary(run, details), parts(run, details)],
  );
}

/**
 * @param {Run} run
 * @param {Details} details
 */
function troubles(run, { damage, attempts, stacks }) {
  const last = attempts.at(-1);
  const hasFailed = last && toneOf(run.status) === "error" && toneOf(last.status) === "error";
  return h(
    "div",
    damage.length > 0 && notice(h("b", "This run is damaged. "), damage.join(" ")),
    hasFailed && notice(h("b", last.why || last.status), last.traceback && h("pre", { tabindex: 0 }, last.traceback)),
    stacks?.isCurrent &&
      notice(h("b", `It stalled at ${clockText(stacks.time)}, here:`), h("pre", { tabindex: 0 }, stacks.text)),
  );
}

/**
 * @param {Run} run
 * @param {Details} details
 */
function summary(run, { headlines }) {
  return h(
    "div.tiles",
    run.reached.text && h("div.card.tile.reached", "progress", h("b", progressOf(run))),
    headlines.map(({ name, last, best }) => h("div.card.tile", name, h("b", last), h("small", best))),
  );
}

/**
 * @param {Run} run
 * @param {Details} details
 */
function parts(run, details) {
  const { attempts, alerts, contents, stacks, notes, config, values, facts, patch } = details;
  const search = setting("config").toLowerCase();
  const isSample = (/** @type {Series} */ metric) => metric.unit === "sample";
  const [metrics, samples] = [contents.metrics.filter((each) => !isSample(each)), contents.metrics.filter(isSample)];
  const all = [
    attempts.length > 0 &&
      section("Attempts", h("div.card", timeline(details), h("p.goodput", details.goodput), attemptList(attempts))),
    alerts.length > 0 && section("Alerts", table("alerts", ALERT_COLUMNS, alerts.toReversed())),
    section("Curves", curveSections([run], { ...contents, metrics })),
    contents.media.length > 0 && section("Media", galleries([run], contents, "")),
    output(run, attempts),
    stacks &&
      !stacks.isCurrent &&
      section("Stall", h("p", `At ${clockText(stacks.time)}, it stood here:`), h("pre", { tabindex: 0 }, stacks.text)),
    values.rows.length > 0 && section("Values", plainTable("values", values)),
    notes.length > 0 && section("Notes", h("div.card", factList(notes))),
    config.length > 0 &&
      section(
        "Config",
        config.length > 20 && h("div.toolbar", searchBox("Search the config", "config")),
        h("div.card", factList(config.filter((fact) => fact.join(" ").toLowerCase().includes(search)))),
      ),
    samples.length > 0 &&
      section(
        "System",
        h(
          "div.grid",
          samples.map((each) => chartCard(each, { runs: [run], metrics: samples })),
        ),
      ),
    attempts.length > 1 && section("Changes between attempts", differences([run])),
    section("About", h("div.card", factList(facts))),
    patch && section("Uncommitted changes", patchOf(patch)),
  ];
  const jump = (/** @type {string} */ title) => {
    const onclick = () => document.querySelector(`section[aria-label="${title}"]`)?.scrollIntoView();
    return h("button.plain", { onclick }, title);
  };
  return [
    h(
      "div.jumps",
      all.map((each) => each && jump(each.props.key)),
    ),
    all,
  ];
}

/**
 * Above, each attempt as long as it lasted. Below, what came of that time.
 * @param {Details} details
 */
function timeline({ attempts, spans }) {
  const times = [
    ...attempts.flatMap((each) => [each.started, each.ended]),
    ...spans.flatMap((each) => [each.from, each.to]),
  ].filter(Boolean);
  const [begun, end] = [Math.min(...times), Math.max(...times)];
  /** @type {(from: number, to: number) => string} */
  const placed = (from, to) =>
    `left: ${(100 * (from - begun)) / (end - begun || 1)}%; width: ${(100 * (to - from)) / (end - begun || 1)}%`;
  const bars = attempts.map(({ started, ended, status, why }, n) =>
    h(
      "i",
      { class: toneOf(status), style: placed(started, ended), title: `Attempt ${n + 1}: ${why || status}` },
      n + 1,
    ),
  );
  const strips = spans.map(({ kind, from, to }) =>
    h("i", { class: kind, style: placed(from, to), title: `${SPANS[kind]}: ${durationText(to - from)}` }),
  );
  const legend = Object.entries(SPANS).filter(([kind]) => spans.some((span) => span.kind === kind));
  return h(
    "div.timeline",
    h("div.attempts", bars),
    h("div.spans", strips),
    h(
      "p",
      h("small", clockText(begun)),
      h(
        "span.legend",
        legend.map(([kind, text]) => h("span", h("i", { class: kind }), text)),
      ),
      h("small", clockText(end)),
    ),
  );
}

/** @param {Attempt[]} attempts */
function attemptList(attempts) {
  const entries = attempts.map(({ status, started, ended, why, cost, facts, traceback }, n) =>
    h(
      "details.attempt",
      h(
        "summary",
        h("b", n + 1),
        statusBadge(status),
        h("span.quiet", `${clockText(started)} · ${durationText(ended - started)}`),
        h(
          "span.why",
          why && h("span", why),
          cost.map((text) => h("small", text)),
        ),
      ),
      factList(facts),
      traceback && h("pre", { tabindex: 0 }, traceback),
    ),
  );
  const earlier = entries.slice(0, -LAST_ATTEMPTS);
  return [
    earlier.length > 0 && h("details", h("summary", counted(earlier.length, "earlier attempt")), earlier),
    entries.slice(-LAST_ATTEMPTS),
  ];
}

/** @type {{subject: string, text: string} | null} */
let printed = null;

/**
 * It stays scrolled to its end as it grows, unless the reader has scrolled up.
 * @param {Run} run
 * @param {Attempt[]} attempts
 */
function output(run, attempts) {
  const numbers = attempts.flatMap((each, n) => (each.printed ? [String(n + 1)] : [])).reverse();
  if (!numbers.length)
    return (
      !report &&
      section("Printed output", h("p.remark", "Start the job with --reporting output to keep what it prints."))
    );
  const subject = ["output", run.number, +(numbers.includes(setting("attempt")) ? setting("attempt") : numbers[0])];
  const { data } = isInSight("output") ? answerTo(subject, {}, [run.printed, run.status]) : { data: undefined };
  if (data !== undefined) printed = { subject: subject.join(), text: data };
  return section(
    "Printed output",
    numbers.length > 1 &&
      h(
        "div.toolbar",
        choice(
          "Attempt",
          "attempt",
          numbers.map((number) => [number]),
        ),
      ),
    h(
      "div.output",
      { key: "output", "data-card": "output", tabindex: 0 },
      h("pre", printed?.subject === subject.join() && printed.text),
    ),
  );
}
