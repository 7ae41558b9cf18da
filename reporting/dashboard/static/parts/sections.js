/** Cards in sections by their names' prefix, narrowed by a search. */

import { h } from "../dom.js";
import { counted } from "../format.js";
import { change, setting, settings, toggled } from "../view.js";
import { nothing } from "./controls.js";

/** @import {Content} from "../dom.js" */
/** @import {Series} from "../types.js" */

const FIRST_CARDS = 12;
const FIRST_SECTIONS = 20;

/**
 * Those whose title holds each word of `search`, where * stands for any text.
 * @param {Series[]} all
 * @param {string} search
 */
export function searched(all, search) {
  const words = search.split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*"), "i"));
  return all.filter((each) => patterns.every((pattern) => pattern.test(each.title)));
}

/**
 * @param {string} kind  Under which the view holds the sections that are closed.
 * @param {Series[]} all
 * @param {string} search
 * @param {(series: Series) => Content} card
 */
export function sections(kind, all, search, card, gridClass = "grid") {
  /** @type {Map<string, Series[]>} */
  const bySection = new Map();
  for (const each of searched(all, search)) {
    if (!bySection.get(each.section)?.push(each)) bySection.set(each.section, [each]);
  }
  if (all.length && !bySection.size) return nothing(`No name matches "${search}".`);
  const most = +setting("sections") || FIRST_SECTIONS;
  const shown = [...bySection].slice(0, most).map(([name, members]) => {
    const isOpen = !settings(`closed:${kind}`).includes(name);
    const length = +setting(`cards:${name}`) || FIRST_CARDS;
    const fold = () => change({ [`closed:${kind}`]: toggled(settings(`closed:${kind}`), name) });
    const more = () => change({ [`cards:${name}`]: 4 * length });
    return h(
      "section",
      { key: `section ${name}` },
      h("h2", h("button.plain.fold", { onclick: fold, "aria-expanded": isOpen }, name, h("small", members.length))),
      isOpen && h("div", { class: gridClass }, members.slice(0, length).map(card)),
      isOpen && members.length > length && h("button.more", { onclick: more }, `Show more of ${members.length}`),
    );
  });
  const more = () => change({ sections: 4 * most });
  return [
    shown,
    bySection.size > most && h("button.more", { onclick: more }, `Show more of ${counted(bySection.size, "section")}`),
  ];
}
