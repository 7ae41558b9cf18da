/** Saves a chart as a picture, and numbers as CSV. */

import { THEMES, colourOf } from "../theme.js";
import { DASHES, FONT, drawScene } from "./draw.js";

/** @import {Scene} from "./draw.js" */

const [WIDTH, HEIGHT, MARGIN, TITLE, ENTRY] = [880, 440, 16, 28, 18];
const [LEGEND_COLUMNS, MOST_ENTRIES] = [3, 30];

/**
 * On white, with its title and a legend.
 * @param {string} title
 * @param {Scene} scene
 */
export function savePicture(title, scene) {
  const theme = THEMES.light;
  const named = scene.lines.filter((line) => line.look === "line" || line.look === "dots");
  const entries = named.slice(0, MOST_ENTRIES);
  const legendHeight = ENTRY * (Math.ceil(entries.length / LEGEND_COLUMNS) + +(named.length > entries.length));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [2 * (WIDTH + 2 * MARGIN), 2 * (TITLE + HEIGHT + legendHeight + 2 * MARGIN)];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.fillStyle = theme.paper;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(2, 0, 0, 2, 2 * MARGIN, 2 * (MARGIN + TITLE));
  Object.assign(pen, { fillStyle: theme.ink, font: "600 15px system-ui, sans-serif" });
  pen.fillText(title, 0, -12, WIDTH);
  drawScene(pen, scene, WIDTH, HEIGHT, theme);
  Object.assign(pen, { fillStyle: theme.ink, font: FONT, textAlign: "left", lineWidth: 2.5 });
  entries.forEach((line, n) => {
    const [left, top] = [
      ((n % LEGEND_COLUMNS) * WIDTH) / LEGEND_COLUMNS,
      HEIGHT + ENTRY * (Math.floor(n / LEGEND_COLUMNS) + 1),
    ];
    pen.strokeStyle = colourOf(line.colour, theme);
    pen.setLineDash(DASHES[(line.dash ?? 0) % DASHES.length]);
    pen.stroke(new Path2D(`M${left} ${top}h20`));
    pen.fillText(line.label, left + 26, top, WIDTH / LEGEND_COLUMNS - 34);
  });
  if (named.length > entries.length)
    pen.fillText(`and ${named.length - entries.length} more`, 26, HEIGHT + legendHeight);
  canvas.toBlob((picture) => picture && download(title, "png", picture));
}

/**
 * @param {string} title
 * @param {(string | number)[][]} rows
 */
export function saveCsv(title, rows) {
  const lines = rows.map((row) => `${row.map(cellText).join()}\r\n`);
  download(title, "csv", new Blob([lines.join("")], { type: "text/csv" }));
}

/**
 * Text that a spreadsheet would take for a formula gets an apostrophe.
 * @param {string | number} cell
 */
function cellText(cell) {
  if (typeof cell === "number") return String(cell).replace("Infinity", "inf");
  const text = /^(\s*[=+\-@']|[\t\r\n])/.test(cell) ? `'${cell}` : cell;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * @param {string} title
 * @param {string} suffix
 * @param {Blob} content
 */
function download(title, suffix, content) {
  const href = URL.createObjectURL(content);
  const name = title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 100);
  Object.assign(document.createElement("a"), { href, download: `${name}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
