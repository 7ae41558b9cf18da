/** The small parts that every page uses. */

import { h } from "../dom.js";
import { colourOf } from "../theme.js";
import { change, link, setting } from "../view.js";

/** @import {Content} from "../dom.js" */
/** @import {Facts, Run} from "../types.js" */

const LONG_FACT = 40; // characters, beyond which it has a line to itself

/** Outlines on a grid of 16. @type {Record<string, string>} */
const ICONS = {
  logo: "M1.5 3c2 6.5 3.5 8 5.5 8.5L8.5 5l1.3 7c1.5.5 3 .6 4.7.7",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  theme: "M8 2a6 6 0 1 0 6 6.8A4.7 4.7 0 0 1 8 2",
  print: "M4.5 6V2h7v4M4.5 12H2V6h12v6h-2.5M4.5 9.5h7V14h-7z",
  more: "M3 8h.01M8 8h.01M13 8h.01",
  wide: "M9.5 2.5h4v4M13.5 2.5L9 7M6.5 13.5h-4v-4M2.5 13.5L7 9",
  close: "M4 4l8 8M12 4l-8 8",
  finished: "M3 8.5l3.2 3.2L13 4.8",
  running: "M5 3.5v9L12.5 8z",
  interrupted: "M5.5 3.5v9M10.5 3.5v9",
  attention: "M8 2.2L14.3 13.3H1.7zM8 6.5v3M8 11.4h.01",
};

/** @param {string} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true, class: name }, h("path", { d: ICONS[name] }));

/**
 * @param {string} name
 * @param {string} title
 * @param {object} props
 */
export const iconButton = (name, title, props) =>
  h("button.plain", { title, "aria-label": title, ...props }, icon(name));

/** @param {number} number  Of a run or a group. */
export const swatch = (number) => h("i.swatch", { style: `background: ${colourOf(number)}` });

/** @param {Run} run */
export const runAddress = (run) => link({ page: "run", run: run.name, attempt: null });

/**
 * The properties of a link to a run. It takes the view along when it is used, so a change of the view needn't touch it.
 * @param {Run} run
 */
export function toRun(run) {
  const update = (/** @type {{currentTarget: HTMLAnchorElement}} */ event) =>
    void (event.currentTarget.href = runAddress(run));
  return {
    href: `#page=run&run=${encodeURIComponent(run.name.toWellFormed())}`,
    title: run.name,
    onclick: update,
    onpointerdown: update,
  };
}

/** @param {Run} run */
export const runLink = (run) => h("a.run", toRun(run), swatch(run.number), h("span", run.name));

/** @param {string} status */
export const toneOf = (status) => ({ running: "live", finished: "good", interrupted: "warning" })[status] ?? "error";

/** @param {string} status */
export const statusIcon = (status) => icon(toneOf(status) === "error" ? "attention" : status);

/** @param {string} status */
export const statusBadge = (status) => h("span.badge", { class: toneOf(status) }, statusIcon(status), status);

/**
 * A choice that the view holds under `name`. The first of the `options`, each a value and its text, is the default.
 * @param {string} label
 * @param {string} name
 * @param {string[][]} options
 * @param {import("../view.js").Changes} [also]  What a change resets.
 */
export function choice(label, name, options, also = {}) {
  const value = setting(name) || options[0]?.[0];
  const all = options.some(([each]) => each === value) ? options : [...options, [value]];
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => change({ ...also, [name]: target.value });
  const list = all.map(([each, text = each]) => h("option", { value: each }, text));
  return h("label.field", label, h("select", { key: JSON.stringify(all), name, value, onchange }, list));
}

/**
 * @param {Content} label
 * @param {boolean} checked
 * @param {() => void} onchange
 */
export const checkbox = (label, checked, onchange, props = {}) =>
  h("label.check", h("input", { type: "checkbox", checked, onchange, ...props }), label);

/**
 * A switch that the view holds under `name`.
 * @param {string} label
 * @param {string} name
 */
export const toggle = (label, name) =>
  checkbox(label, !!setting(name), () => change({ [name]: !setting(name) }), { name });

/**
 * Text that the view holds under `name`, from each key on.
 * @param {string} placeholder
 * @param {string} name
 */
export function searchBox(placeholder, name, props = {}) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => change({ [name]: target.value });
  const input = { type: "search", name, placeholder, "aria-label": placeholder, value: setting(name), oninput };
  return h(
    "label.search",
    icon("search"),
    h("input", { ...input, autocomplete: "off", spellcheck: "false", ...props }),
  );
}

/**
 * A button that opens `content` below it.
 * @param {Content} label
 * @param {Content} content
 */
export const menu = (label, content, props = {}) =>
  h("details.menu", props, h("summary", label), h("div.sheet", content));

/**
 * @param {string} title
 * @param {Content[]} content
 */
export const section = (title, ...content) =>
  h("section", { key: title, "aria-label": title }, h("h2", title), content);

/** @param {Facts} facts */
export const factList = (facts) =>
  h(
    "dl.facts",
    facts.map(([name, text]) => h("div", { class: text.length > LONG_FACT && "long" }, h("dt", name), h("dd", text))),
  );

/** @param {Content[]} content */
export const notice = (...content) => h("div.notice", { role: "alert" }, icon("attention"), h("div", content));

/** @param {Content[]} content */
export const nothing = (...content) => h("p.nothing", content);

/** @param {string[]} sentences */
export const remarks = (sentences) => sentences.map((text) => h("p.remark", text));
