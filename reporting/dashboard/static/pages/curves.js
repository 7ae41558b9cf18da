/** Every metric of the chosen runs. */

import { chartCard } from "../chart/card.js";
import { h } from "../dom.js";
import { choice, nothing, remarks, searchBox, toggle } from "../parts/controls.js";
import { withPicker } from "../parts/picker.js";
import { sections } from "../parts/sections.js";
import { contentsOf, drawnRuns, groupsOf } from "../runs.js";
import { report } from "../source.js";
import { setting, settingNames } from "../view.js";

/** @import {Content} from "../dom.js" */
/** @import {Contents, Group, Run} from "../types.js" */

const SMOOTHINGS = [0.6, 0.9, 0.99, 0.999];

export function curvesPage() {
  const runs = drawnRuns();
  const groups = setting("grouped") ? groupsOf(runs) : undefined;
  const contents = contentsOf(runs);
  const charts = contents && curveSections(runs, contents, groups, toggle("Group seeds", "grouped"));
  return withPicker(groups, runs.length ? charts : nothing("Choose a run to see its curves."));
}

/**
 * A zoom or a budget on one axis means nothing on another.
 * @param {string[]} axes  The metrics that can be one.
 */
export function axisChoice(axes) {
  const reset = Object.fromEntries(["at", ...settingNames("x:")].map((name) => [name, null]));
  return choice("Axis", "x", [["", "step or epoch"], ["time", "training time"], ...axes.map((name) => [name])], reset);
}

/**
 * The charts, below the controls that they share.
 * @param {Run[]} runs
 * @param {Contents} contents
 * @param {Group[]} [groups]
 * @param {Content} [moreControls]
 */
export function curveSections(runs, { metrics, axes, remarks: said = [] }, groups, moreControls) {
  if (!metrics.length) return nothing("No number has been reported.");
  const smoothings = (report?.smoothings ?? SMOOTHINGS).map((weight) => [String(weight)]);
  return [
    h(
      "div.toolbar",
      searchBox("Search metrics", "metrics"),
      axisChoice(axes),
      choice("Smoothing", "smoothing", [["", "none"], ...smoothings]),
      moreControls,
      !setting("x") && toggle("Superseded", "superseded"),
    ),
    sections("metrics", metrics, setting("metrics"), (metric) => chartCard(metric, { runs, groups, metrics })),
    remarks(said),
    h(
      "p.remark.hint",
      "Drag to zoom, and double-click to see all. Along the top, × is a NaN, ▲ an alert, and ▶ a restart.",
      report && " Long curves are thinned to real points, and keep every spike.",
    ),
  ];
}
