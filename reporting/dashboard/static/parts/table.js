/** A table that sorts. Where it is too wide for a phone or for paper, each row becomes a block with all its columns. */

import { h } from "../dom.js";
import { counted } from "../format.js";
import { isPhone, isPrinting } from "../theme.js";
import { change, setting } from "../view.js";

/** @import {Content} from "../dom.js" */
/** @import {Cell, Table} from "../types.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} id
 * @property {Content} heading  A column sorts if this is text.
 * @property {(row: Row) => Cell | undefined} cell
 * @property {(row: Row) => Content} [content]  To show instead of the cell's text.
 * @property {boolean} [right]
 */

const PAGE = 100; // rows
const [FITS_ON_PAPER, FITS_ON_A_PHONE, PROSE] = [110, 40, 40]; // characters
const order = new Intl.Collator("en", { numeric: true });

/**
 * @template Row
 * @param {string} name  Under which the view holds its order and length.
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => object} [rowProps]
 */
export function table(name, columns, rows, rowProps = () => ({})) {
  const [by, isDown, length] = [setting(`sort:${name}`), !!setting(`down:${name}`), +setting(`rows:${name}`) || PAGE];
  const sorter = columns.find((column) => column.id === by);
  const shown = (sorter ? sorted(rows, sorter, isDown) : rows).slice(0, isPrinting() ? Infinity : length);
  const headings = columns.map(({ id, heading, right }) => {
    const onclick = () =>
      change({ [`sort:${name}`]: id === by && isDown ? null : id, [`down:${name}`]: id === by && !isDown });
    const props = { class: right && "right", "aria-sort": id === by ? (isDown ? "descending" : "ascending") : null };
    return h("th", props, typeof heading === "string" ? h("button.plain", { onclick }, heading) : heading);
  });
  const body = shown.map((row) =>
    h(
      "tr",
      rowProps(row),
      columns.map((column) => cellOf(column, row)),
    ),
  );
  const more = () => change({ [`rows:${name}`]: 4 * length });
  const room = isPrinting() ? FITS_ON_PAPER : isPhone() ? FITS_ON_A_PHONE : 0;
  return h(
    "div.card.table",
    { class: room > 0 && widthOf(columns, shown) > room && "blocks", "data-table": name },
    h("table", h("thead", h("tr", headings)), h("tbody", body)),
    shown.length < rows.length && h("button.more", { onclick: more }, `Show more of ${counted(rows.length, "row")}`),
  );
}

/**
 * In characters, roughly. Text may wrap between its words, but a number never does.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
function widthOf(columns, rows) {
  const widths = columns.map(({ heading, cell, right }) => {
    const texts = [typeof heading === "string" ? heading : "", ...rows.map((row) => cell(row)?.text ?? "")];
    const parts = right ? texts : texts.flatMap((text) => text.split(" "));
    return parts.reduce((most, part) => Math.max(most, Math.min(PROSE, part.length)), 0);
  });
  return widths.reduce((sum, width) => sum + width + 3, 0);
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function cellOf({ cell, content, heading, right }, row) {
  const { text = "", tone = "" } = cell(row) ?? {};
  const classes = [right && "right", tone, !text && "blank", text.length > PROSE && "prose"].filter(Boolean).join(" ");
  return h(
    "td",
    { class: classes, "data-heading": typeof heading === "string" ? heading : null },
    content ? content(row) : text,
  );
}

/**
 * Numbers, then text, then what is blank or NaN, in either direction.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>} column
 * @param {boolean} isDown
 */
function sorted(rows, column, isDown) {
  const keyed = rows.map((row) => {
    const { text = "", number = null } = column.cell(row) ?? {};
    return { row, text, number: number ?? 0, kind: number !== null ? 0 : text && text !== "NaN" ? 1 : 2 };
  });
  keyed.sort(
    (a, b) => a.kind - b.kind || (isDown ? -1 : 1) * (a.kind ? order.compare(a.text, b.text) : a.number - b.number),
  );
  return keyed.map(({ row }) => row);
}

/**
 * The columns of a table whose cells the server made. Their rows are its rows.
 * @param {Table} made
 * @returns {Column<Cell[]>[]}
 */
export const columnsOf = (made) =>
  made.columns.map(({ heading, right }, n) => ({ id: heading || String(n), heading, right, cell: (row) => row[n] }));

/**
 * @param {string} name
 * @param {Table} made
 */
export const plainTable = (name, made) => table(name, columnsOf(made), made.rows);
