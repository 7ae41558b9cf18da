/** Which setting is best: the ranking, each setting against a metric, and what differs between two runs. */

import { chartCard } from "../chart/card.js";
import { Plot } from "../chart/plot.js";
import { saveCsv, savePicture } from "../chart/save.js";
import { h } from "../dom.js";
import { choice, icon, menu, notice, remarks, runAddress, section, swatch, toggle } from "../parts/controls.js";
import { columnsOf, table } from "../parts/table.js";
import { MOST_UNASKED, chosenRuns, contentsOf, matchingRuns, numbersOf, runNumbered, versionOf } from "../runs.js";
import { answerTo, report } from "../source.js";
import { change, link, setting } from "../view.js";
import { axisChoice } from "./curves.js";
import { differences } from "./differences.js";

/** @import {AxisKind} from "../chart/axis.js" */
/** @import {Line} from "../chart/draw.js" */
/** @import {Cell, Ranking, Run} from "../types.js" */

const OPTIONS = ["rank", "pick", "goal", "at", "last", "baseline", "over", "unfinished", "x"];
const MOST_SETTINGS = 12;
const MOST_CATEGORIES = 8; // more numbers than these get a continuous axis

/** @type {Map<string, {plot: Plot, drawn: string}>} */
const plots = new Map();

export function comparePage() {
  const runs = chosenRuns();
  const options = Object.fromEntries(OPTIONS.map((name) => [name, setting(name)]));
  const answer = answerTo(["ranking"], { runs: numbersOf(runs).reverse(), ...options }, versionOf(runs));
  /** @type {Ranking | undefined} */
  const ranking = answer.data;
  return [
    section(
      "Ranking",
      !report && controls(runs),
      answer.problem && notice(answer.problem),
      ranking && [rankingTable(ranking), remarks(ranking.remarks)],
    ),
    ranking && section("Curves", h("div.grid", curves(ranking))),
    !!ranking?.settings.length && section("Settings against a metric", scatters(ranking, answer.key)),
    twoRuns(ranking),
  ];
}

/** @param {Run[]} runs */
function controls(runs) {
  const contents = contentsOf(runs);
  const names = (contents?.columns ?? []).filter((name) => !name.startsWith("best."));
  /** @type {(label: string, name: string, placeholder: string) => import("../dom.js").Content} */
  const field = (label, name, placeholder) => {
    const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) => change({ [name]: target.value.trim() });
    return h(
      "label.field",
      label,
      h("input", { name, placeholder, value: setting(name), onchange, size: placeholder.length }),
    );
  };
  return h(
    "div.toolbar",
    choice("Metric", "rank", [["", "the main one"], ...names.map((name) => [name])]),
    choice("Better", "goal", [
      ["", "by its name"],
      ["min", "lower"],
      ["max", "higher"],
    ]),
    choice("Value", "pick", [["", "last"], ["best"]]),
    axisChoice(contents?.axes ?? []),
    field("At", "at", "the end"),
    field("Mean of last", "last", "1"),
    field("Over", "over", "seed"),
    field("Baseline", "baseline", "e.g. lr=0.1"),
    toggle("Unfinished too", "unfinished"),
  );
}

/**
 * It is also the legend of the charts below it. A setting's place leads to the curves of its runs.
 * @param {Ranking} ranking
 */
function rankingTable({ table: made, groups, isRanked }) {
  const places = new Map(made.rows.map((row, n) => [row, n]));
  const placeOf = (/** @type {Cell[]} */ row) => places.get(row) ?? 0;
  const content = (/** @type {Cell[]} */ row) => {
    const { runs, counted, colour, label } = groups[placeOf(row)];
    const href = link({ page: "curves", only: runs.map((number) => runNumbered(number)?.name ?? ""), hide: null });
    const place = isRanked && counted.length > 0 && placeOf(row) + 1;
    return h("a.run", { href, "aria-label": `Curves of ${label}` }, swatch(colour), place);
  };
  const cell = (/** @type {Cell[]} */ row) => ({ text: "#", number: placeOf(row), tone: "name" });
  const columns = [{ id: "#", heading: "#", cell, content }, ...columnsOf(made)];
  return table("ranking", columns, made.rows, (row) => ({
    class: isRanked && !placeOf(row) && groups[0].counted.length > 0 && "best",
  }));
}

/**
 * The mean of each setting, with its runs behind it.
 * @param {Ranking} ranking
 */
function curves({ groups, charts }) {
  const runs = groups
    .flatMap((group) => group.runs.flatMap((number) => runNumbered(number) ?? []))
    .slice(0, MOST_UNASKED);
  const fadesLeftOut = groups.some((group) => group.counted.length);
  return charts.map((metric) => chartCard(metric, { runs, groups, metrics: charts, fadesLeftOut }));
}

/**
 * @param {Ranking} ranking
 * @param {string} version
 */
function scatters(ranking, version) {
  const metric = ranking.metrics.includes(setting("against")) ? setting("against") : ranking.metrics[0];
  const cards = ranking.settings.slice(0, MOST_SETTINGS).map((name) => {
    const held = plots.get(name) ?? { plot: new Plot(name), drawn: "" };
    const [log, title] = [`log:setting:${name}`, `${metric} by ${name}`];
    const state = JSON.stringify([version, metric, link({})]);
    const kept = state === held.drawn && held.plot.scene;
    held.plot.show(kept || { ...dotsOf(ranking, name, metric), marks: [], y: { label: metric, log: !!setting(log) } });
    plots.set(name, Object.assign(held, { drawn: state }));
    const { plot } = held;
    const rows = () =>
      (plot.scene?.lines ?? []).map(({ label, y }, n) => [
        label,
        counting(ranking, metric)[n].run.params[name]?.text ?? "",
        y[0],
      ]);
    const tools = [
      h("button.plain.log", { onclick: () => change({ [log]: !setting(log) }), "aria-pressed": !!setting(log) }, "log"),
      menu(
        icon("more"),
        [
          h("button.plain", { onclick: () => plot.scene && savePicture(title, plot.scene) }, "Save as a picture"),
          h("button.plain", { onclick: () => saveCsv(title, [["run", name, metric], ...rows()]) }, "Save as CSV"),
        ],
        { title: "Save" },
      ),
    ];
    return h("figure.card.chart", { key: name }, h("figcaption", h("h3", title), h("div.tools", tools)), plot.element);
  });
  const rest = ranking.settings.length - cards.length;
  return [
    h(
      "div.toolbar",
      choice(
        "Metric",
        "against",
        ranking.metrics.map((name) => [name]),
      ),
    ),
    h("div.grid", cards),
    remarks([
      `A dot is a run that counts, in the colour of its setting.${rest ? ` ${rest} more settings differ.` : ""}`,
    ]),
  ];
}

/**
 * The runs that count in the ranking, with their values.
 * @param {Ranking} ranking
 * @param {string} metric
 */
function counting({ groups, scores, metrics }, metric) {
  return groups.flatMap(({ counted, colour }) =>
    counted.flatMap((number) => {
      const [run, value] = [runNumbered(number), scores[number]?.[metrics.indexOf(metric)]];
      return run && value != null ? [{ run, value, colour }] : [];
    }),
  );
}

/**
 * @param {Ranking} ranking
 * @param {string} name
 * @param {string} metric
 * @returns {{lines: Line[], x: AxisKind}}
 */
function dotsOf(ranking, name, metric) {
  const dots = counting(ranking, metric);
  const cells = dots.map(({ run }) =>
    Object.hasOwn(run.params, name) ? run.params[name] : { text: name === "task" ? run.task : "not set" },
  );
  const numbers = cells.flatMap((cell) => cell.number ?? []).sort((a, b) => a - b);
  const isContinuous = numbers.length === cells.length && new Set(numbers).size > MOST_CATEGORIES;
  const inOrder = cells.toSorted(
    (a, b) => (a.number ?? Infinity) - (b.number ?? Infinity) || a.text.localeCompare(b.text),
  );
  const categories = [...new Set(inOrder.map((cell) => cell.text))];
  // On a linear axis, half of the values would crowd into its first fifth.
  const log = numbers[0] > 0 && numbers[numbers.length >> 1] < numbers[numbers.length - 1] / 5;
  const lines = dots.map(({ run, value, colour }, n) => {
    const aside = ((run.number * 0.618) % 1) * 0.24 - 0.12; // so that equal runs don't cover each other
    const x = isContinuous ? (cells[n].number ?? 0) : categories.indexOf(cells[n].text) + aside;
    return /** @type {Line} */ ({
      label: run.name,
      colour,
      x: [x],
      y: [value],
      look: "dots",
      address: runAddress(run),
    });
  });
  return {
    lines,
    x: isContinuous ? { label: name, log } : { label: name, categories, range: [-0.5, categories.length - 0.5] },
  };
}

/**
 * At first, a run of each of the two best settings.
 * @param {Ranking | undefined} ranking
 */
function twoRuns(ranking) {
  const runs = matchingRuns();
  if (runs.length < 2) return null;
  const best = (ranking?.groups ?? []).flatMap((group) => runNumbered(group.runs[0]) ?? []);
  const usual = [...new Set([...best, ...runs.toReversed()])];
  const pair = ["a", "b"].map((name, n) => runs.find((run) => run.name === setting(name)) ?? usual[n]);
  const offer = (/** @type {Run} */ first) => [first, ...runs.filter((run) => run !== first)].map((run) => [run.name]);
  return section(
    "What differs between two runs",
    h("div.toolbar", choice("A", "a", offer(usual[0])), choice("B", "b", offer(usual[1]))),
    differences(pair),
  );
}
