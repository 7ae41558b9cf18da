/** The frame around the pages: the tabs, the filter of runs, and the keys. */

import { h, render } from "./dom.js";
import { counted } from "./format.js";
import { comparePage } from "./pages/compare.js";
import { curvesPage } from "./pages/curves.js";
import { emptyPage } from "./pages/empty.js";
import { mediaPage } from "./pages/media.js";
import { overviewPage } from "./pages/overview.js";
import { runPage } from "./pages/run.js";
import { icon, iconButton, nothing, notice, searchBox } from "./parts/controls.js";
import { watchCards } from "./parts/sight.js";
import { allRuns, followRuns, followView, news, whyLost } from "./runs.js";
import { isWaiting, report } from "./source.js";
import { setPrinting, themeName } from "./theme.js";
import { change, link, setting, settings, startDrawing, toggled } from "./view.js";

/** @type {Record<string, () => import("./dom.js").Content>} */
const PAGES = { runs: overviewPage, curves: curvesPage, media: mediaPage, compare: comparePage, run: runPage };
const TABS = { runs: "Runs", curves: "Curves", media: "Media", compare: "Compare" };

function draw() {
  const page = Object.hasOwn(PAGES, setting("page")) ? setting("page") : "runs";
  const problem = whyLost() ? `${whyLost()} What you see may be out of date.` : news()?.problem;
  document.documentElement.dataset.theme = themeName();
  document.title = `${page === "run" ? setting("run") : TABS[/** @type {"runs"} */ (page)]} · reporting`;
  render(
    document.body,
    topBar(page),
    h("div.banner", problem && notice(problem)),
    h("main", { key: page }, content(page)),
  );
  document.body.ariaBusy = String(watchCards() || isWaiting() || (news()?.unread ?? 1) > 0);
  followView();
}

/** @param {string} page */
function content(page) {
  const latest = news();
  if (!latest || (latest.unread && !allRuns().length)) return !whyLost() && nothing("Reading the runs…");
  return [chips(), allRuns().length ? PAGES[page]() : emptyPage(latest)];
}

/** @param {string} page */
function topBar(page) {
  const tabs = Object.entries(TABS).map(([name, title]) =>
    h(
      "a",
      {
        href: link({ page: name, run: null }),
        "aria-current": name === (page === "run" ? "runs" : page) ? "page" : null,
      },
      title,
    ),
  );
  const unread = news()?.unread;
  const state = report
    ? `Report of ${report.made}`
    : whyLost()
      ? "Not live"
      : unread
        ? `Reading ${counted(unread, "more run")}`
        : "Live";
  return h(
    "header.top",
    h("span.brand", icon("logo"), "reporting"),
    h("nav", tabs),
    filterBox(),
    h("span.state", { class: report ? "" : whyLost() ? "error" : "good", role: "status" }, state),
    iconButton("theme", "Light or dark", {
      onclick: () => change({ theme: themeName() === "dark" ? "light" : "dark" }),
    }),
    iconButton("print", "Print", { onclick: printAll }),
  );
}

/** Words search as they are typed. Text with a sign in it is a condition, which Enter adds. */
function filterBox() {
  const isCondition = (/** @type {string} */ text) => !report && /[<>=]/.test(text);
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) =>
    isCondition(target.value) || change({ search: target.value });
  const onkeydown = (/** @type {KeyboardEvent & {target: HTMLInputElement}} */ { key, target }) => {
    if (key !== "Enter" || !isCondition(target.value)) return;
    change({ search: null, where: [...new Set([...settings("where"), target.value.trim()])] });
    target.value = "";
  };
  return searchBox(report ? "Search runs" : "Search runs, or enter lr<0.01", "search", { oninput, onkeydown });
}

/** What narrows the runs, on every page. */
function chips() {
  /** @type {(text: string, changes?: import("./view.js").Changes) => import("./dom.js").Content} */
  const chip = (text, changes) =>
    h("span.chip", text, changes && iconButton("close", `Remove ${text}`, { onclick: () => change(changes) }));
  return h(
    "div.chips",
    report?.conditions.map((text) => chip(text)),
    settings("where").map((text) => chip(text, { where: toggled(settings("where"), text) })),
    setting("state") && chip(setting("state"), { state: null }),
  );
}

/** Charts out of sight have no data yet, and the browser's own printing would not wait for it. */
async function printAll() {
  setPrinting(true);
  do await new Promise((resolve) => setTimeout(resolve, 100));
  while (isWaiting() && !whyLost());
  print();
  setPrinting(false);
}

/** @param {EventTarget | null} [except]  The menu around this stays open. */
function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!(except instanceof Node && menu.contains(except))) menu.removeAttribute("open");
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  const tab = Object.keys(TABS)[+key - 1];
  if (key === "Escape") return closeMenus();
  if (event.ctrlKey || event.metaKey) {
    if (key !== "p") return;
    printAll();
  } else if (event.altKey || (target instanceof Element && target.matches("select, input:not([type=checkbox])")))
    return;
  else if (key === "/") /** @type {HTMLElement | null} */ (document.querySelector("[name=search]"))?.focus();
  else if (tab) location.hash = link({ page: tab, run: null });
  else return;
  event.preventDefault();
}

addEventListener("keydown", onKey);
addEventListener("pointerdown", (event) => closeMenus(event.target));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
if (report && !location.hash) change(report.start);
startDrawing(draw);
followRuns();
