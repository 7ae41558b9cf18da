/** The list beside the charts and the media: it chooses their runs, and is their legend. */

import { emphasiseRun } from "../chart/card.js";
import { h, remembered } from "../dom.js";
import { counted } from "../format.js";
import { MOST_UNASKED, chooseOnly, chosenRuns, drawnRuns, matchingRuns, toggleRun } from "../runs.js";
import { isPhone, themeName } from "../theme.js";
import { change, setting } from "../view.js";
import { checkbox, statusIcon, swatch, toRun, toneOf } from "./controls.js";

/** @import {Content} from "../dom.js" */
/** @import {Group, Run} from "../types.js" */

/** @type {(run: Run, isTicked: boolean, colour: number, theme: string) => Content} */
const entryOf = remembered((run, isTicked, colour) =>
  h(
    "li",
    {
      key: run.number,
      class: !isTicked && "off",
      onmouseenter: () => emphasiseRun(run),
      onmouseleave: () => emphasiseRun(null),
    },
    checkbox(swatch(colour), isTicked, () => toggleRun(run), { "aria-label": run.name }),
    h("a", toRun(run), run.name),
    h("button.plain.only", { onclick: () => chooseOnly([run]), "aria-label": `Only ${run.name}` }, "only"),
    run.status !== "finished" && h("span", { class: toneOf(run.status), title: run.status }, statusIcon(run.status)),
  ),
);

/**
 * A page with the list at its side.
 * @param {Group[] | undefined} groups  If the runs are coloured by their groups.
 * @param {Content[]} content
 */
export function withPicker(groups, ...content) {
  const [matching, chosen, drawn] = [matchingRuns(), chosenRuns(), drawnRuns()];
  const ticked = new Set(chosen);
  const shown = matching.filter((run, n) => setting("all") || n < MOST_UNASKED || drawn.includes(run));
  const grouped = new Set(groups?.flatMap((group) => group.runs));
  const theme = themeName();
  const entry = (/** @type {Run} */ run, colour = run.number) => entryOf(run, ticked.has(run), colour, theme);
  const heading = (/** @type {Group} */ { label, counted: members, leftOut }, /** @type {number} */ n) =>
    h("li.group", { key: `group ${n}` }, label, h("small", `n=${members.length}`, leftOut && `; left out: ${leftOut}`));
  const byGroup = (groups ?? []).flatMap((group, n) => {
    const members = shown.filter((run) => group.runs.includes(run.number));
    return members.length ? [heading(group, n), members.map((run) => entry(run, group.colour))] : [];
  });
  const list = h(
    "details.picker",
    { open: !isPhone() },
    h("summary", `${drawn.length} of ${counted(matching.length, "run")}`),
    h(
      "div.buttons",
      h("button", { onclick: () => chooseOnly(null) }, "All"),
      h("button", { onclick: () => chooseOnly([]) }, "None"),
    ),
    h(
      "ul",
      byGroup,
      shown.filter((run) => !grouped.has(run.number)).map((run) => entry(run)),
    ),
    shown.length < matching.length &&
      h("button.more", { onclick: () => change({ all: true }) }, `The newest ${MOST_UNASKED}. Show all`),
  );
  return h("div.beside", h("aside", list), h("div", content));
}
