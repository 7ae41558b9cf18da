/** How to start, for a folder without runs. */

import { h } from "../dom.js";
import { remarks } from "../parts/controls.js";

const EXAMPLE = `from reporting import Reporter

with Reporter(params={"lr": 0.01}) as reporter:
    for step in range(1, 1001):
        reporter.step({"loss": 1 / step}, step)`;

/** @param {import("../types.js").News} news */
export function emptyPage(news) {
  return h(
    "div.card.welcome",
    h("h1", "No runs yet"),
    h("p", "This page is watching ", h("code", news.places.join(", ")), ". Start a job there, and it shows up here:"),
    h("pre", { tabindex: 0 }, EXAMPLE),
    h("p", "If your runs are elsewhere, name their folders. TensorBoard's and wandb's work too:"),
    h("pre", { tabindex: 0 }, "reporting ui out/ tb-logs/ wandb/"),
    remarks(news.remarks),
  );
}
