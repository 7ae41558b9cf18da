/** The shapes of the answers that `questions.py` gives. */

/**
 * @typedef {{text: string, number?: number | null, tone?: string}} Cell  It sorts by `number`, if it has one.
 * @typedef {{columns: {heading: string, right: boolean}[], rows: Cell[][]}} Table
 * @typedef {{text: string, level: string, time: number}} Alert
 * @typedef {[string, string][]} Facts
 */

/**
 * @typedef {object} Run
 * @property {number} number  Its own for as long as the server lives. It gives the colour.
 * @property {string} name
 * @property {number} version  Changes when its files do.
 * @property {string} shape  Changes when it may have other metrics, media or axes.
 * @property {string} status
 * @property {string} attention  Why someone should look at it, or "".
 * @property {string} owner
 * @property {string} host
 * @property {string} task
 * @property {string[]} tags
 * @property {number | null} started
 * @property {number | null} duration
 * @property {number | null} seen  Its last sign of life.
 * @property {Cell} reached
 * @property {{share: number, left: number | null, basis: string} | null} progress  `left` is in seconds.
 * @property {number} printed  Changes when it prints.
 * @property {Alert | null} alert
 * @property {Record<string, Cell>} params
 * @property {Record<string, Cell>} values
 */

/**
 * @typedef {object} News
 * @property {string} cursor  To send with the next question. With nothing new, the answer has no other part.
 * @property {Run[]} runs  Those that changed.
 * @property {number[]} present
 * @property {number[] | null} matching  Those that meet the conditions.
 * @property {string} problem  What is wrong with a condition.
 * @property {string[]} main  The metrics that matter.
 * @property {string[]} places
 * @property {string[]} remarks
 * @property {number} unread  How many runs are still to be read.
 * @property {number} now
 */

/**
 * @typedef {{id: string, title: string, section: string, unit: string}} Series  A metric, or a name of media.
 * @typedef {{metrics: Series[], media: Series[], axes: string[], columns: string[], remarks?: string[]}} Contents
 * @typedef {{label: string, colour: number, runs: number[], counted: number[], leftOut: string}} Group
 * @typedef {{x: Float64Array, y: Float64Array}} Points
 * @typedef {{x: number, kind: string, text: string}} Mark
 */

/**
 * @typedef {object} Curve  Real points of one run, thinned so that every spike stays.
 * @property {number} run
 * @property {Float64Array} x
 * @property {Float64Array} y
 * @property {Points | null} [smooth]
 * @property {Points[]} [superseded]
 * @property {Points} [partial]  The values that leave ranks out.
 * @property {Mark[]} marks
 * @property {string} [remark]
 */

/**
 * @typedef {Points & {group: number, low: Float64Array, high: Float64Array, remark: string}} Mean
 * @typedef {{file: string, type: string, caption: string | null, about: string}} Stored
 * @typedef {{tick: number, kind: string, text?: string} & Stored} Item  Text is not stored in a file.
 * @typedef {{edges: number[], counts: number[]}} Bins
 */

/**
 * @typedef {object} Attempt
 * @property {string} status
 * @property {number} started
 * @property {number} ended  Or its last sign of life.
 * @property {string} why  Why it ended.
 * @property {string} traceback
 * @property {string[]} cost
 * @property {Facts} facts
 * @property {boolean} printed
 */

/**
 * @typedef {object} Details
 * @property {Facts} facts
 * @property {string[]} damage
 * @property {Attempt[]} attempts
 * @property {{kind: "kept" | "redone" | "waiting" | "hung", from: number, to: number}[]} spans  Later ones cover earlier ones.
 * @property {string} goodput
 * @property {string} patch  The changes that were not committed.
 * @property {{time: number, text: string, isCurrent: boolean} | null} stacks
 * @property {Alert[]} alerts
 * @property {Facts} notes
 * @property {Facts} config
 * @property {Table} values
 * @property {{name: string, last: string, best: string}[]} headlines
 * @property {Contents} contents
 */

/**
 * @typedef {object} Ranking
 * @property {Table} table
 * @property {boolean} isRanked
 * @property {Group[]} groups
 * @property {Series[]} charts
 * @property {string[]} remarks
 * @property {string[]} metrics
 * @property {string[]} settings
 * @property {Record<number, (number | null)[]>} scores  By run, for each of the metrics.
 */

/**
 * @typedef {{title: string, table: Table | null, patch: string, text: string}} Section
 * @typedef {{a: string, b: string, sections: Section[]}} Differences  Of two runs, or two attempts.
 */

export {};
