// Shows times in one zone, the same for every reader, and not in the browser's.

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/**
 * @param {string | number} time
 * @param {string} zone
 * @returns {string} as 2026-03-12 08:15:30
 */
export function toSecond(time, zone) {
  // Sweden's way of writing times is that of ISO 8601.
  const format =
    formats.get(zone) ??
    new Intl.DateTimeFormat('sv-SE', { timeZone: zone, dateStyle: 'short', timeStyle: 'medium' });
  formats.set(zone, format);
  return format.format(new Date(time));
}

/**
 * Leaves out seconds that are zero.
 * @param {string | number} time
 * @param {string} zone
 */
export const moment = (time, zone) => toSecond(time, zone).replace(/:00$/, '');

/**
 * @param {string | number} time
 * @param {string} zone
 * @param {string} bucket minute, hour, day or month
 */
export const bucketName = (time, zone, bucket) =>
  toSecond(time, zone).slice(0, { month: 7, day: 10 }[bucket] ?? 16);

/** @param {string} from @param {string} to @param {string} zone */
export function span(from, to, zone) {
  const [start, end] = [moment(from, zone), moment(to, zone)];
  return `${start} to ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end}`;
}

/**
 * Says which part of its hour, day or month a partial bucket holds.
 * @param {import('./api.js').Row} bucket
 * @param {string} zone
 */
export function partOf({ from, to }, zone) {
  const sameDay = moment(from, zone).slice(0, 10) === moment(Date.parse(to) - 1, zone).slice(0, 10);
  const [start, end] = [from, to].map(time => moment(time, zone).slice(sameDay ? 11 : 5));
  if (Date.parse(to) > Date.now()) return `part: ${start} to now`;
  return `part: ${start} to ${sameDay && end === '00:00' ? '24:00' : end}`;
}

/** @param {number} seconds @returns {string} as 2 h 5 min */
export function duration(seconds) {
  const parts = { h: Math.floor(seconds / 3600), min: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .filter(([, n]) => n > 0)
    .map(([name, n]) => `${n} ${name}`)
    .join(' ');
}
