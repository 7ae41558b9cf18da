/** What `reporting diff` says of two runs, or of one run's attempts. */

import { h } from "../dom.js";
import { nothing } from "../parts/controls.js";
import { plainTable } from "../parts/table.js";
import { numbersOf } from "../runs.js";
import { answerTo } from "../source.js";

/** @import {Differences, Run} from "../types.js" */

/** @param {Run[]} runs */
export function differences(runs) {
  const { data, problem } = answerTo(
    ["diff", ...numbersOf(runs)],
    {},
    runs.map((run) => run.status + run.shape),
  );
  if (!data) return problem && nothing(problem);
  const card = (/** @type {Differences} */ { a, b, sections }) =>
    h(
      "div.card.stack",
      runs.length === 1 && h("h3", `From ${a} to ${b}`),
      sections.map(({ title, text, table, patch }) =>
        h(
          "div",
          h("p", h("b", title), text && `: ${text}`),
          table && plainTable(`${title} of ${b}`, table),
          patch && patchOf(patch),
        ),
      ),
    );
  return h("div.stack.differences", data.map(card));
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
