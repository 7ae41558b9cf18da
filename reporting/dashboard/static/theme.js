/** Where the page is shown: in light or dark, on a phone, on paper. The colours here are for the canvas. */

import { redraw, setting } from "./view.js";

/** The series are Okabe and Ito's colours, which the colour-blind can tell apart, with two of Paul Tol's. */
export const THEMES = {
  light: {
    paper: "#ffffff",
    ink: "#1b2130",
    quiet: "#5d6678",
    grid: "#eceef3",
    bad: "#c22f2f",
    warning: "#9a6200",
    series: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933"],
  },
  dark: {
    paper: "#181c25",
    ink: "#e6e9f0",
    quiet: "#98a1b3",
    grid: "#262c39",
    bad: "#ff8080",
    warning: "#f0b849",
    series: ["#3d9be0", "#e69f00", "#1fb98c", "#dc8fba", "#9ad5f7", "#ee7433", "#9f92f2", "#e3d94f"],
  },
};

/** @typedef {typeof THEMES.light} Theme */

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isNarrow = matchMedia("(width < 760px)");
prefersDark.onchange = isNarrow.onchange = redraw;
let printing = false;

export const isPhone = () => isNarrow.matches && !printing;

/** While the page is printed it is light, and shows every row and chart. */
export const isPrinting = () => printing;

/** @param {boolean} value */
export function setPrinting(value) {
  printing = value;
  redraw();
}

export function themeName() {
  const isDark = setting("theme") ? setting("theme") === "dark" : prefersDark.matches;
  return isDark && !printing ? "dark" : "light";
}

/**
 * After the eight colours come a stronger and a paler shade of each.
 * @param {number} number  Of a run or a group.
 */
export function colourOf(number, { series, paper, ink } = THEMES[themeName()]) {
  const colour = series[number % series.length];
  const other = [null, ink, paper][Math.floor(number / series.length) % 3];
  return other ? mixed(colour, other, 0.38) : colour;
}

/**
 * `colour` with a `share` of the `other` in it.
 * @param {string} colour
 * @param {string} other
 * @param {number} share
 */
export function mixed(colour, other, share) {
  return colour.replace(/\w\w/g, (hex, at) => {
    const value = (1 - share) * parseInt(hex, 16) + share * parseInt(other.slice(at, at + 2), 16);
    return Math.round(value).toString(16).padStart(2, "0");
  });
}
