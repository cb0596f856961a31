// The meter, range and filters that the pages of usage share.
import { choiceFilter, textFilter } from './filters.js';
import { linkWith, route } from './route.js';
import { moment } from './time.js';
import { card, empty } from './widgets.js';

/** @typedef {import('./app.js').View} View */

const MINUTE = 60e3,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR;

const ranges = [
  ['', 'Latest'],
  ['15m', 'Last 15 minutes'],
  ['60m', 'Last 60 minutes'],
  ['24h', 'Last 24 hours'],
  ['7d', 'Last 7 days'],
  ['30d', 'Last 30 days'],
  ['365d', 'Last 365 days'],
];

/** @param {View} view @returns {import('./api.js').Row} */
export const meterOf = ({ meters, filters }) =>
  meters.find(m => m.meter === (filters.meter || meters[0].meter)) ?? {
    meter: filters.meter,
    dimensions: [],
    detail: [],
  };

/** @param {View} view @returns {string[]} */
const properties = view => [...meterOf(view).dimensions, ...meterOf(view).detail];

/**
 * @param {View} view
 * @param {string[]} dependent the page's own filters that only fit one meter
 */
export function selectionFilters(view, dependent) {
  const custom = !!(view.filters.from || view.filters.to);
  const dropStale = () =>
    Object.fromEntries(
      Object.keys(route().filters)
        .filter(name => name.startsWith('where.') || dependent.includes(name))
        .map(name => [name, null]),
    );
  const hoursOn = (/** @type {number} */ hours) =>
    moment((Math.floor(Date.now() / HOUR) + hours) * HOUR, route().filters.timezone || view.zone);
  return [
    choiceFilter(
      'meter',
      'Meter',
      view.meters.map(m => [m.meter]),
      { changes: dropStale },
    ),
    choiceFilter('last', 'Range', [...ranges, ['custom', 'From and to']], {
      chosen: custom ? 'custom' : '',
      changes: last =>
        last === 'custom' ? { last: null, from: hoursOn(-23), to: hoursOn(1) } : { from: null, to: null },
    }),
    custom && textFilter('from', 'From', 'YYYY-MM-DD HH:MM'),
    custom && textFilter('to', 'To', 'YYYY-MM-DD HH:MM'),
    textFilter('tenant', 'Tenant'),
    ...properties(view).map(name => textFilter(`where.${name}`, name)),
  ];
}

/**
 * The last hour while numbers are coming in, and else up to the last 31 days that runs have covered.
 * @param {View} view
 */
async function latestRange(view) {
  const { rows } = await view.get('coverage', { meter: meterOf(view).meter }),
    covered = rows.filter(row => row.kind === 'backfill' || row.kind === 'stream');
  const start = Math.min(...covered.map(row => Date.parse(row.covered_from))),
    end = Math.max(...covered.map(row => Date.parse(row.covered_to)));
  const window = 1000 * view.window,
    whole = (/** @type {number} */ length) => Math.ceil(length / window) * window;
  // A stream covers only the windows that have closed.
  const streams = covered.some(
    row =>
      row.kind === 'stream' &&
      Date.parse(row.covered_to) > Date.now() - HOUR / 2 - window - 1000 * view.lateness,
  );
  if (!covered.length || streams) return { last: `${whole(window < HOUR ? HOUR : DAY) / 1000}s` };
  return {
    from: new Date(Math.max(start, end - whole(31 * DAY))).toISOString(),
    to: new Date(end).toISOString(),
  };
}

/**
 * @param {View} view
 * @returns {Promise<import('./api.js').Params>}
 */
export async function selection(view) {
  const { last, from, to, tenant, timezone } = view.filters;
  const where = Object.entries(view.filters)
    .filter(([name, value]) => name.startsWith('where.') && value)
    .map(([name, value]) => `${name.slice('where.'.length)}=${value}`);
  return {
    meter: meterOf(view).meter,
    tenant,
    timezone,
    where,
    ...(last || from || to ? { last, from, to } : await latestRange(view)),
  };
}

/**
 * The shortest bucket that leaves a chart readable.
 * @param {View} view
 * @param {import('./api.js').Answer} range
 */
export function bucketFor(view, { from, to }) {
  const length = Date.parse(to) - Date.parse(from),
    window = 1000 * view.window;
  if (length <= 4 * HOUR || (length <= 8 * DAY && HOUR % window !== 0))
    return MINUTE % window === 0 ? 'minute' : 'window';
  return length <= 8 * DAY ? 'hour' : length <= 200 * DAY ? 'day' : 'month';
}

/** @param {View} view */
export const noUsage = view =>
  empty(
    'There is no usage here',
    view.filters.tenant || Object.keys(view.filters).some(name => name.startsWith('where.'))
      ? 'Try a longer range. Names must match exactly, letter case too.'
      : 'Try a longer range, or another meter.',
  );

export const noMeters = () =>
  card(
    'Meters',
    null,
    empty(
      'The config has no meters',
      'Add one under meters, and start the server again.',
      'tallyline init FILE',
    ),
  );

/**
 * @param {import('./chart.js').Bucket} bucket
 * @param {string} zone
 */
export const zoomInto = ({ from, to }, zone) =>
  linkWith({ last: null, by: null, from: withOffset(from, zone), to: withOffset(to, zone) });

/**
 * Keeps a time's offset only where the clocks show it twice.
 * @param {string} time
 * @param {string} zone
 */
function withOffset(time, zone) {
  const shown = moment(time, zone);
  return [-HOUR, HOUR].some(shift => moment(Date.parse(time) + shift, zone) === shown) ? time : shown;
}
