import { chart } from '../chart.js';
import { minus, signed } from '../decimal.js';
import { choiceFilter } from '../filters.js';
import {
  bucketFor,
  meterOf,
  noMeters,
  noUsage,
  selection,
  selectionFilters,
  zoomInto,
} from '../selection.js';
import { csvButton, pager, paging, table } from '../table.js';
import { bucketName, duration, partOf, span } from '../time.js';
import {
  badge,
  banner,
  card,
  muted,
  number,
  quantity,
  redefinedBanner,
  sourceBadge,
  tile,
  tiles,
} from '../widgets.js';

const MOST_BUCKETS = 3000;

/** @type {Record<string, string>} */
const totals = {
  COUNT: 'Count',
  SUM: 'Sum',
  MIN: 'Least',
  MAX: 'Greatest',
  AVG: 'Mean',
  LATEST: 'Latest',
  UNIQUE_COUNT: 'Distinct values',
};

/** @type {Record<string, string>} */
const sources = {
  fast: 'From the stream; a backfill may change it',
  final: 'From backfills alone',
  mixed: 'Final where a backfill has run, else fast',
};

/** @typedef {import('../api.js').Row} Row */

/**
 * A side without events counts as 0.
 * @param {Row} sides
 * @param {string} side
 * @returns {string | null}
 */
const valueOf = (sides, side) => (sides[`${side}_events`] ? sides[`${side}_value`] : '0');

/**
 * @param {Row} row of usage
 * @param {Row | undefined} sides its row of usage/compare
 */
function withSides(row, sides) {
  const whole = sides && 1000 * sides.compared_seconds === Date.parse(row.to) - Date.parse(row.from);
  const bucket = { ...row, sides, whollyCompared: whole, fast: whole ? valueOf(sides, 'fast') : null };
  return /** @type {Row & import('../chart.js').Bucket} */ (/** @type {Row} */ (bucket));
}

/** @param {Row} bucket */
function streamCounted({ source, value, sides, whollyCompared }) {
  if (!sides) return number(source === 'fast' ? value : null);
  const extent = !whollyCompared && muted(` in the ${duration(sides.compared_seconds)} that both cover`);
  return [number(valueOf(sides, 'fast')), extent];
}

/** @param {Row} bucket */
function finalLessFast({ sides }) {
  const [final, fast] = ['final', 'fast'].map(side => sides && valueOf(sides, side));
  return final && fast ? signed(minus(final, fast)) : number(null);
}

/** @param {Row} bucket @param {string} zone @param {string} by */
const startOf = (bucket, zone, by) => [
  bucketName(bucket.from, zone, by),
  bucket.partial && ' ',
  bucket.partial && badge(partOf(bucket, zone), 'warn'),
];

/**
 * Fetches a meter's total and its buckets. Each has both sides of the windows that both cover, if any.
 * @param {import('../app.js').View} view
 */
export async function usageOf(view) {
  const asked = await selection(view),
    total = await view.get('usage', asked),
    by = view.filters.by || bucketFor(view, total);
  const params = { ...asked, by },
    limit = MOST_BUCKETS;
  // Detail is kept for only one side.
  const compares =
    total.source !== 'fast' &&
    !meterOf(view).detail.some((/** @type {string} */ name) => view.filters[`where.${name}`]);
  const [series, sides] = await Promise.all([
    view.get('usage', { ...params, limit }),
    compares ? view.get('usage/compare', { ...params, limit }) : undefined,
  ]);
  const compared = new Map(sides?.rows.map(row => [row.from + row.unit, row]));
  const buckets = series.rows.map(row => withSides(row, compared.get(row.from + row.unit)));
  return {
    total,
    params,
    buckets,
    whole: !series.more,
    range: { from: series.from, to: series.to, by, zone: view.filters.timezone || view.zone },
  };
}

/** @type {import('../app.js').Page} */
export const usage = {
  title: 'Usage',
  lead: 'Final numbers where a backfill has run, and fast numbers since.',
  filters: view =>
    view.meters.length
      ? [
          ...selectionFilters(view, []),
          choiceFilter('by', 'By', [
            ['', 'Automatic'],
            ['minute', 'Minute'],
            ['hour', 'Hour'],
            ['day', 'Day'],
            ['month', 'Month'],
          ]),
          choiceFilter(
            'timezone',
            'Time zone',
            [...new Set([view.zone, 'UTC', ...Intl.supportedValuesOf('timeZone')])].map(zone => [zone]),
          ),
        ]
      : [],
  async draw(view) {
    if (!view.meters.length) return [noMeters()];
    const { total, params, buckets, whole, range } = await usageOf(view),
      { zone, by } = range,
      during = span(range.from, range.to, zone);
    if (!buckets.length) return [redefinedBanner(total), card(total.meter, muted(during), noUsage(view))];
    const { limit, offset } = paging(),
      rows = buckets.toReversed().slice(offset, offset + limit);
    const linkOf =
      by === 'minute' || by === 'window'
        ? undefined
        : (/** @type {import('../chart.js').Bucket} */ bucket) => zoomInto(bucket, zone);
    const peak =
      whole &&
      total.rows.length === 1 &&
      buckets.reduce((best, row) =>
        minus(best.value ?? '0', row.value ?? '0').startsWith('-') ? row : best,
      );
    const summary = tiles([
      ...total.rows.map(row =>
        tile({
          label: `${totals[total.aggregation] ?? total.aggregation} over the range`,
          value: quantity(row.value, row.unit),
          note: during,
        }),
      ),
      total.aggregation !== 'COUNT' &&
        tile({
          label: 'Events',
          value: number(total.rows.reduce((sum, row) => sum + row.events, 0)),
          note: 'Each counted once',
        }),
      peak &&
        tile({
          label: `Highest ${by}`,
          value: quantity(peak.value, peak.unit),
          note: startOf(peak, zone, by),
        }),
      tile({
        label: 'Source',
        value: total.source[0].toUpperCase() + total.source.slice(1),
        note: sources[total.source],
      }),
    ]);
    if (!whole)
      return [
        redefinedBanner(total),
        summary,
        banner(
          'warn',
          'There are too many buckets to draw',
          'Choose longer ones, or a shorter range. ',
          csvButton('usage', params),
        ),
      ];
    return [
      redefinedBanner(total),
      summary,
      ...total.rows.map(({ unit }) =>
        card(
          `${total.meter} by ${by}${unit && `, unit ${unit}`}`,
          muted(zone),
          chart(
            buckets.filter(bucket => bucket.unit === unit),
            { ...range, linkOf },
          ),
        ),
      ),
      card(
        `Each ${by}`,
        csvButton('usage', params),
        table(rows, [
          ['Start', r => startOf(r, zone, by), 'tight'],
          ['Value', r => quantity(r.value, r.unit), 'number strong'],
          ['Source', r => sourceBadge(r.source)],
          ['Events', r => number(r.events), 'number'],
          ['The stream counted', streamCounted, 'number'],
          ['Final less fast', finalLessFast, 'number'],
        ]),
        pager({ rows, more: offset + limit < buckets.length }),
      ),
    ];
  },
};
