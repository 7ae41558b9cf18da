/** What `reporting diff` says of two runs, or of one run's attempts. */

import { h } from "../dom.js";
import { nothing } from "../parts/controls.js";
import { plainTable } from "../parts/table.js";
import { numbersOf } from "../runs.js";
import { answerTo } from "../source.js";

/** @import {Difference, Run} from "../types.js" */

/** @param {Run[]} runs */
export function differences(runs) {
  const { data, problem } = answerTo(
    ["diff", ...numbersOf(runs)],
    {},
    runs.map((run) => run.status + run.shape),
  );
  if (!data) return problem && nothing(problem);
  return h(
    "div.stack.differences",
    null,
    data.map((/** @type {Difference} */ { title, text, table, patch }, /** @type {number} */ n) =>
      h(
        "div",
        null,
        h("h3", null, title),
        text && h("p", null, text),
        table && plainTable(`diff ${n}`, table),
        patch && patchOf(patch),
      ),
    ),
  );
}

/** @param {string} patch */
export function patchOf(patch) {
  const tones = /** @type {Record<string, string>} */ ({ "+": "good", "-": "error", "@": "quiet" });
  return h(
    "pre",
    { tabindex: 0 },
    patch.split("\n").map((line) => h("span", { class: tones[line[0]] }, `${line}\n`)),
  );
}
