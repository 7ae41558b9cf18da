/** Which cards are near the screen. Only those ask for data, and draw. */

import { isPrinting } from "../theme.js";
import { redraw } from "../view.js";

/** @type {Set<string>} */
const near = new Set();
/** @type {Set<Element>} */
const watched = new Set();
/** Those of which it is not yet known. @type {Set<Element>} */
const unplaced = new Set();
const nameOf = (/** @type {Element} */ card) => card.getAttribute("data-card") ?? "";

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries.filter((entry) => entry.target.isConnected)) {
      if (isIntersecting) near.add(nameOf(target));
      else near.delete(nameOf(target));
      unplaced.delete(target);
    }
    redraw();
  },
  { rootMargin: "250px" },
);

/** @param {string} name  The card's `data-card`, and its key. */
export const isInSight = (name) => isPrinting() || near.has(name);

/** For after each drawing of the page. Returns whether there are new cards, which may yet want data. */
export function watchCards() {
  for (const card of [...watched].filter((each) => !each.isConnected)) {
    observer.unobserve(card);
    watched.delete(card);
    unplaced.delete(card);
    near.delete(nameOf(card));
  }
  for (const card of document.querySelectorAll("[data-card]")) {
    if (watched.has(card)) continue;
    observer.observe(card);
    watched.add(card);
    unplaced.add(card);
  }
  return unplaced.size > 0;
}
