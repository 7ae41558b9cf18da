/** Images, audio, video, histograms, tables and text: for each name, the runs side by side under one slider. */

import { h } from "../dom.js";
import { counted, numberText } from "../format.js";
import { iconButton, nothing, remarks, runLink, searchBox } from "../parts/controls.js";
import { withPicker } from "../parts/picker.js";
import { sections } from "../parts/sections.js";
import { isInSight } from "../parts/sight.js";
import { plainTable } from "../parts/table.js";
import { contentsOf, drawnRuns, numbersOf, versionOf } from "../runs.js";
import { answerTo, fileAddress } from "../source.js";
import { colourOf } from "../theme.js";
import { change, redraw, setting } from "../view.js";

/** @import {Bins, Contents, Item, Run, Series} from "../types.js" */
/** @typedef {{run: number, items: Item[], count: number}} Strip  A run's items in order, of the `count` that it has. */

const MOST_RUNS = 24;
/** @type {{src: string, alt: string} | null} */
let enlarged = null;
/** @type {Set<string>} */
const broken = new Set();

export function mediaPage() {
  const runs = drawnRuns();
  const contents = contentsOf(runs);
  if (!contents?.media.length)
    return withPicker(
      undefined,
      contents && nothing("These runs have no images, audio, video, histograms, tables or text."),
    );
  return withPicker(
    undefined,
    h("div.toolbar", searchBox("Search media", "media")),
    galleries(runs, contents, setting("media")),
  );
}

/**
 * @param {Run[]} runs
 * @param {Contents} contents
 * @param {string} search
 */
export function galleries(runs, { media }, search) {
  const onclose = () => {
    enlarged = null;
    redraw();
  };
  const close = () => document.querySelector("dialog")?.close();
  return [
    sections("media", media, search, (series) => gallery(series, runs), runs.length > 1 ? "stack" : "grid"),
    h("dialog", { onclose, onclick: close }, enlarged && h("img", enlarged), iconButton("close", "Close", {})),
  ];
}

/**
 * Each run shows its latest items up to the slider's tick. At its end, the slider follows new ones.
 * @param {Series} series
 * @param {Run[]} runs
 */
function gallery({ id, title, unit }, runs) {
  const name = `media:${id}`;
  const answer = isInSight(name)
    ? answerTo(["media", id], { runs: numbersOf(runs), most: MOST_RUNS + 1 }, versionOf(runs))
    : seen.get(id);
  if (answer) seen.set(id, answer);
  /** @type {Strip[]} */
  const all = answer?.data ?? [];
  const strips = runs.flatMap((run) =>
    all.filter((strip) => strip.run === run.number).map((strip) => ({ ...strip, run })),
  );
  const ticks = [...new Set(strips.flatMap(({ items }) => items.map((item) => item.tick)))].sort((a, b) => a - b);
  const place = Math.max(0, setting(name) ? ticks.findLastIndex((tick) => tick <= +setting(name)) : ticks.length - 1);
  const tickText = (/** @type {number} */ tick) => `${unit} ${numberText(tick, 10)}`;
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) =>
    change({ [name]: +target.value < ticks.length - 1 && String(ticks[+target.value]) });
  const slider = {
    type: "range",
    min: 0,
    max: ticks.length - 1,
    value: place,
    oninput,
    "aria-label": `${title} by ${unit}`,
  };
  const panels = strips.slice(0, MOST_RUNS).map(({ run, items }) => {
    const tick = items.findLast((item) => item.tick <= ticks[place])?.tick;
    const shown = items.filter((item) => item.tick === tick);
    return h(
      "div.panel",
      { key: run.number, class: shown.length > 1 ? "several" : ["table", "text"].includes(items[0].kind) && "cells" },
      h(
        "header",
        runs.length > 1 && runLink(run),
        tick !== ticks[place] && h("small", tick === undefined ? "nothing yet" : tickText(tick)),
      ),
      h(
        "div.items",
        shown.map((item, n) => figureOf(run, item, `${name}:${n}`)),
      ),
    );
  });
  const isCut = strips.some(({ items, count }) => items.length < count);
  return h(
    "div.card.gallery",
    { key: name, "data-card": name },
    h(
      "header",
      h("h3", title),
      ticks.length > 1 && h("input", slider),
      ticks.length > 0 && h("output", tickText(ticks[place])),
    ),
    h("div.panels", panels),
    remarks([
      ...(answer?.problem ? [answer.problem] : []),
      ...(strips.length > MOST_RUNS ? [`These are the first ${MOST_RUNS} runs. Choose fewer to see others.`] : []),
      ...(isCut
        ? [
            `There is room for only some of the ${counted(
              strips.reduce((sum, { count }) => sum + count, 0),
              "item",
            )}.`,
          ]
        : []),
    ]),
  );
}

/** The last answer for each gallery, so that one out of sight keeps its height. @type {Map<string, {data?: any, problem: string}>} */
const seen = new Map();

/**
 * @param {Run} run
 * @param {Item} item
 * @param {string} name
 */
function figureOf(run, item, name) {
  return h(
    "figure",
    contentOf(run, item, name),
    h("figcaption", item.caption && h("p", item.caption), h("small", item.about)),
  );
}

/**
 * @param {Run} run
 * @param {Item} item
 * @param {string} name
 */
function contentOf(run, { kind, text, type, file, caption }, name) {
  if (kind === "text") return h("pre", { tabindex: 0 }, text);
  if (kind === "histogram" || kind === "table") {
    const { data, problem } = answerTo([kind, run.number, file], {}, 0);
    if (!data) return h("p.remark.waiting", problem);
    return kind === "table" ? plainTable(name, data) : histogram(data, run);
  }
  const src = fileAddress(run.number, file);
  if (!src || broken.has(src))
    return h("p.remark", `${file} is missing, damaged, too large, or of a kind that this browser can't play.`);
  const onerror = () => {
    broken.add(src);
    redraw();
  };
  if (!type.startsWith("image/"))
    return h(type.split("/")[0], { key: src, src, controls: "", preload: "metadata", onerror });
  const alt = caption ?? "";
  const onclick = () => {
    enlarged = { src, alt };
    redraw();
    document.querySelector("dialog")?.showModal();
  };
  const onload = (/** @type {{target: HTMLImageElement}} */ { target }) =>
    target.classList.toggle("tiny", target.naturalWidth < 160);
  return h("button.plain.picture", { onclick, "aria-label": "Enlarge" }, h("img", { src, alt, onerror, onload }));
}

/**
 * Each bar's area is its count.
 * @param {Bins} bins
 * @param {Run} run
 */
function histogram({ edges, counts }, run) {
  if (!counts.length) return h("p.remark", "It has no finite value.");
  const [low, high] = [edges[0], edges[edges.length - 1]];
  const places = edges.map((edge, n) =>
    high > low ? (100 * (edge / 2 - low / 2)) / (high / 2 - low / 2) : 48 + (4 * n) / counts.length,
  );
  const widths = counts.map((_, n) => Math.max(0.3, places[n + 1] - places[n]));
  const tallest = Math.max(...counts.map((count, n) => count / widths[n]));
  const bars = counts.map(
    (count, n) => count && `M${places[n]} 40v${-Math.max(0.5, (40 * count) / widths[n] / tallest)}h${widths[n]}V40z`,
  );
  return h(
    "div.histogram",
    h(
      "svg",
      { viewBox: "0 0 100 40", preserveAspectRatio: "none", role: "img", "aria-label": "Histogram" },
      h("path", { d: bars.filter(Boolean).join(""), fill: colourOf(run.number) }),
    ),
    h("p", h("small", numberText(low, 4)), h("small", numberText(high, 4))),
  );
}
