/** What is on the screen, as the URL's fragment holds it; and the redrawing that follows any change. */

/** @typedef {Record<string, string | number | boolean | null | string[]>} Changes  What is false or empty is removed. */

let current = new URLSearchParams(location.hash.slice(1));
let draw = () => {};
let isDue = false;

/** @param {string} name */
export const setting = (name) => current.get(name) ?? "";

/** @param {string} name */
export const settings = (name) => current.getAll(name);

/** @param {string} prefix */
export const settingNames = (prefix) => [...current.keys()].filter((name) => name.startsWith(prefix));

/**
 * The address of this view with some `changes`.
 * @param {Changes} changes
 */
export function link(changes) {
  const next = new URLSearchParams(current);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    if (Array.isArray(value)) value.forEach((each) => next.append(name, each));
    else if (value) next.set(name, value === true ? "1" : String(value));
  }
  return `#${String(next).replace(/%2F|%3A|%2C/g, decodeURIComponent)}`;
}

/** @param {Changes} changes */
export function change(changes) {
  const address = link(changes);
  current = new URLSearchParams(address.slice(1));
  history.replaceState(null, "", address);
  redraw();
}

/**
 * `list` with `item` if it lacks it, and else without.
 * @param {string[]} list
 * @param {string} item
 */
export const toggled = (list, item) => (list.includes(item) ? list.filter((each) => each !== item) : [...list, item]);

/** Draws the page once the code that is running has ended. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** @param {() => void} drawPage */
export function startDrawing(drawPage) {
  draw = drawPage;
  addEventListener("hashchange", () => {
    const before = [setting("page"), setting("run")].join();
    current = new URLSearchParams(location.hash.slice(1));
    if (before !== [setting("page"), setting("run")].join()) scrollTo(0, 0);
    redraw();
  });
  redraw();
}
