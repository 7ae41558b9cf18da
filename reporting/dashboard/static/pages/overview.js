/** How things stand: a row for each run. */

import { h } from "../dom.js";
import { agoText, clockText, counted, durationText, numberText } from "../format.js";
import { checkbox, menu, nothing, remarks, runLink, searchBox, statusBadge } from "../parts/controls.js";
import { table } from "../parts/table.js";
import { allRuns, chooseOnly, chosenRuns, contentsOf, matchingRuns, news, now, numbersOf, toggleRun } from "../runs.js";
import { answerTo } from "../source.js";
import { change, link, setting, settings, toggled } from "../view.js";

/** @import {Column} from "../parts/table.js" */
/** @import {Run} from "../types.js" */

const USUAL_SETTINGS = 4;
const MOST_OFFERED = 200;
const TILES = { "": "all runs", running: "running", attention: "need attention", finished: "finished" };

/** @type {Record<string, Omit<Column<Run>, "id" | "heading">>} */
const FACTS = {
  progress: {
    cell: (run) => ({ text: run.reached.text, number: run.progress?.share ?? run.reached.number }),
    content: progressOf,
  },
  "last seen": { cell: ({ seen }) => ({ text: seen ? agoText(now() - seen) : "", number: seen, tone: "quiet" }) },
  alert: {
    cell: ({ alert }) => ({ text: alert?.text ?? "", number: alert?.time, tone: alert?.level }),
    content: ({ alert }) => alert && h("span.brief", { title: `${clockText(alert.time)}  ${alert.text}` }, alert.text),
  },
  owner: { cell: (run) => ({ text: run.owner }) },
  host: { cell: (run) => ({ text: run.host }) },
  task: { cell: (run) => ({ text: run.task }) },
  tags: { cell: (run) => ({ text: run.tags.join(", ") }) },
  started: { cell: (run) => ({ text: clockText(run.started), number: run.started }) },
  duration: {
    cell: ({ duration }) => ({ text: duration ? durationText(duration) : "", number: duration }),
    right: true,
  },
};

export function overviewPage() {
  const chosen = new Set(chosenRuns());
  const urgency = (/** @type {Run} */ run) => 2 * +(run.status === "running") + +!!run.attention;
  const runs = matchingRuns().sort((a, b) => urgency(b) - urgency(a));
  const ids = settings("column").length ? settings("column").filter(Boolean) : usualColumns();
  const isAll = chosen.size === runs.length;
  /** @type {Column<Run>[]} */
  const columns = [
    {
      id: "chosen",
      heading: checkbox("", isAll, () => chooseOnly(isAll ? [] : null), {
        "aria-label": "Chart all runs",
        indeterminate: !isAll && chosen.size > 0,
      }),
      cell: () => ({ text: "✓", tone: "tick" }),
      content: (run) => checkbox("", chosen.has(run), () => toggleRun(run), { "aria-label": `Chart ${run.name}` }),
    },
    { id: "run", heading: "run", cell: (run) => ({ text: run.name, tone: "name" }), content: runLink },
    { id: "status", heading: "status", cell: (run) => ({ text: run.status }), content: stateOf },
    ...ids.flatMap(columnOf),
  ];
  return [
    h("div.tiles", Object.entries(TILES).map(tile)),
    h(
      "div.toolbar",
      h("a.button", { href: link({ page: "curves" }) }, `Chart ${counted(chosen.size, "run")}`),
      chosen.size === 2 &&
        h(
          "a.button",
          { href: link({ page: "compare", a: [...chosen][1].name, b: [...chosen][0].name }) },
          "What differs?",
        ),
      h("span.spacer"),
      columnMenu(ids),
    ),
    runs.length
      ? table("runs", columns, runs, (run) => ({ key: run.number, class: run.attention && "attention" }))
      : nothing("No run matches."),
    remarks(news()?.remarks ?? []),
  ];
}

/** @param {[string, string]} entry */
function tile([state, label]) {
  const count = matchingRuns(state).length;
  const props = {
    class: count > 0 && state,
    "aria-pressed": setting("state") === state,
    onclick: () => change({ state }),
  };
  return h("button.card.tile", props, h("b", numberText(count)), label);
}

/** @param {Run} run */
function stateOf(run) {
  return [
    statusBadge(run.status),
    run.attention && run.attention !== run.status && h("small.brief.error", { title: run.attention }, run.attention),
  ];
}

/** @param {Run} run */
export function progressOf({ reached, progress, status }) {
  if (!progress || status === "finished") return reached.text;
  const left = progress.left !== null && ` · ${durationText(progress.left)} left`;
  return h(
    "div.progress",
    reached.text,
    h("progress", { value: progress.share, "aria-label": "Progress" }),
    h("small", `${Math.floor(100 * progress.share)}%`, progress.basis, left),
  );
}

function usualColumns() {
  const runs = allRuns();
  const facts = (/** @type {string[]} */ names) =>
    names.filter((name) => runs.some((run) => FACTS[name].cell(run)?.text));
  /** @type {string[]} */
  const differing =
    answerTo(
      ["differing"],
      { runs: numbersOf(runs).reverse() },
      runs.map((run) => Object.keys(run.params).length),
    ).data ?? [];
  return [
    ...facts(["progress", "last seen", "owner"]),
    ...(news()?.main ?? []).map((name) => `metric:${name}`),
    ...facts(["alert"]),
    ...differing
      .slice(0, USUAL_SETTINGS)
      .map((name) => (runs.some((run) => name in run.params) ? `setting:${name}` : name)),
    ...facts(["tags"]),
  ];
}

/**
 * @param {string} id
 * @returns {Column<Run>[]}
 */
function columnOf(id) {
  const heading = id.slice(id.indexOf(":") + 1);
  if (id.startsWith("metric:")) return [{ id, heading, right: true, cell: (run) => run.values[heading] }];
  if (id.startsWith("setting:")) return [{ id, heading, cell: (run) => run.params[heading] }];
  return Object.hasOwn(FACTS, id) ? [{ id, heading, ...FACTS[id] }] : [];
}

/** @param {string[]} shown */
function columnMenu(shown) {
  const ontoggle = (/** @type {{target: HTMLDetailsElement}} */ { target }) =>
    change({ choosing: target.open, offer: null });
  return menu("Columns", setting("choosing") && columnOffers(shown), { ontoggle, open: !!setting("choosing") });
}

/** @param {string[]} shown */
function columnOffers(shown) {
  const runs = allRuns();
  const kinds = {
    Facts: Object.keys(FACTS),
    Metrics: (contentsOf(runs)?.columns ?? []).map((name) => `metric:${name}`),
    Settings: [...new Set(runs.flatMap((run) => Object.keys(run.params)))].map((name) => `setting:${name}`),
  };
  const offer = (/** @type {string} */ id) =>
    checkbox(columnOf(id)[0].heading, shown.includes(id), () => change({ column: ["", ...toggled(shown, id)] }));
  const lists = Object.entries(kinds).map(([kind, ids]) => {
    const found = ids.filter((id) => id.toLowerCase().includes(setting("offer").toLowerCase()));
    return found.length > 0 && [h("h4", kind), found.slice(0, MOST_OFFERED).map(offer)];
  });
  return [
    searchBox("Find a column", "offer"),
    h("div.options", lists),
    h("button.plain", { onclick: () => change({ column: null }) }, "Back to the usual columns"),
  ];
}
