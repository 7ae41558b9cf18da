/** Numbers and times as text. */

/**
 * A value with up to so many significant `digits`. A whole number keeps all of its own.
 * @param {number} value
 */
export function numberText(value, digits = 6) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  if (size >= 1e15 || (size < 1e-4 && size > 0)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  const rounded = Number.isInteger(value) || size >= 10 ** digits ? Math.round(value) : +value.toPrecision(digits);
  return String(rounded).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** @param {number} seconds */
export function durationText(seconds) {
  if (seconds < 59.5) return `${numberText(Math.max(0, seconds), seconds < 10 ? 2 : 3)} s`;
  const minutes = Math.floor(Math.round(seconds) / 60);
  const hours = Math.floor(minutes / 60);
  const padded = (/** @type {number} */ number) => String(number).padStart(2, "0");
  if (minutes < 60) return `${minutes}m ${padded(Math.round(seconds) % 60)}s`;
  return hours < 24 ? `${hours}h ${padded(minutes % 60)}m` : `${Math.floor(hours / 24)}d ${padded(hours % 24)}h`;
}

/** @param {number} seconds */
export function agoText(seconds) {
  if (seconds < 60) return seconds < 10 ? "just now" : "< 1 min ago";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)} h ago` : `${Math.floor(seconds / 86400)} days ago`;
}

/**
 * Such as `2026-03-01 14:05:09`, in the reader's time zone.
 * @param {number | null} time
 */
export function clockText(time) {
  const moment = new Date(1000 * (time || NaN));
  const local = new Date(moment.getTime() - 60_000 * moment.getTimezoneOffset());
  return local.toJSON()?.slice(0, 19).replace("T", " ") ?? "";
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;
