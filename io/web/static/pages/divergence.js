import { minus, signed } from '../decimal.js';
import { anyMeterFilter, chipFilter, textFilter } from '../filters.js';
import { linkTo, linkWith } from '../route.js';
import { cutShort, listCard, table } from '../table.js';
import { bucketName, moment } from '../time.js';
import {
  badge,
  banner,
  card,
  counted,
  empty,
  link,
  muted,
  noMatch,
  number,
  pairs,
  unit,
} from '../widgets.js';

/** @type {Record<string, string>} */
const meanings = {
  late: 'Events arrived after their window had closed',
  missed: 'Events were on time, but reached the stream too late',
  duplicate: 'The stream counted a repeat from beyond its memory',
  conflict: 'Deliveries of one event differ',
  corrected: 'Events were voided or amended',
  definition: 'The stream ran with another definition of the meter',
  unexplained: 'One side lost or invented events',
};

/** @param {string} cause */
const causeBadge = cause => badge(cause.replaceAll(',', ', '), cause === 'unexplained' ? 'bad' : 'plain');

/**
 * It reads usage, which may be past a budget that the rest of a page is within.
 * @param {import('../app.js').View} view
 */
export const statusOf = view =>
  view.get('divergence/status').catch((/** @type {Error} */ problem) => ({ failed: problem.message }));

/** @param {import('../api.js').Row} status */
const notCompared = ({ uncovered_events: events, uncovered_windows: windows }) =>
  `${counted(events, 'event')} in ${counted(windows, 'window')} that no stream covered ` +
  `${events === 1 ? 'was' : 'were'} not compared. `;

/**
 * Says whether the books agree, and over which windows that is known.
 * @param {import('../api.js').Row[]} causes
 * @param {import('../api.js').Row[]} coverage
 * @param {import('../api.js').Row} status
 * @param {string} zone
 */
export function verdict(causes, coverage, status, zone) {
  const compared = coverage.find(row => row.kind === 'reconcile');
  const leftOut = status.uncovered_events > 0 && notCompared(status);
  if (!compared) {
    return banner(
      'plain',
      'The books have not been compared',
      leftOut,
      'Once a stream and a backfill cover the same windows, run tallyline reconcile.',
    );
  }
  const [first, last] = [compared.covered_from, Date.parse(compared.covered_to) - 1].map(time =>
    bucketName(time, zone, 'day'),
  );
  const range = `Reconcile has compared windows ${first === last ? `of ${first}` : `from ${first} to ${last}`}. `;
  const unexplained = causes.find(row => row.cause === 'unexplained');
  const explained = causes.reduce((sum, row) => sum + (row === unexplained ? 0 : row.differences), 0);
  if (unexplained) {
    return banner(
      'bad',
      `${counted(unexplained.differences, 'difference')} between fast and final numbers ${unexplained.differences === 1 ? 'is' : 'are'} unexplained`,
      range,
      explained > 0 && `Known causes account for ${counted(explained, 'other')}. `,
      leftOut,
      link(linkTo('divergence', { cause: 'unexplained' }), 'Show the windows'),
    );
  }
  const found = explained
    ? 'Every difference between fast and final numbers is explained, as of the last reconcile. '
    : 'It found no difference. ';
  if (status.failed)
    return banner('warn', 'Whether the books still agree is not known', range, found, status.failed);
  if (status.uncompared_days) {
    return banner(
      'warn',
      `${counted(status.uncompared_days, 'backfilled day has', 'backfilled days have')} not been reconciled since`,
      range,
      found,
      leftOut,
      'Run tallyline reconcile.',
    );
  }
  if (status.alarms) {
    return banner(
      'warn',
      'Fast and final numbers differ by more than the tolerance',
      range,
      found,
      `That raises ${counted(status.alarms, 'alarm')}. `,
      leftOut,
    );
  }
  if (leftOut) return banner('warn', 'Some final numbers were not compared', range, found, leftOut);
  if (!status.compared && !explained) return banner('plain', 'There were no numbers to compare', range);
  if (!explained) return banner('good', 'Fast and final numbers agree', range);
  return banner(
    'good',
    'Every difference between fast and final numbers is explained',
    range,
    `Known causes account for ${counted(explained, 'difference')}.`,
  );
}

/** @type {import('../app.js').Page} */
export const divergence = {
  title: 'Divergence',
  lead: 'Where fast and final numbers differed when they were last reconciled, and why.',
  filters: view => [
    anyMeterFilter(view),
    textFilter('tenant', 'Tenant'),
    textFilter('from', 'First day', 'YYYY-MM-DD'),
    textFilter('to', 'Last day', 'YYYY-MM-DD'),
    chipFilter('cause', 'Cause'),
  ],
  async draw(view) {
    const { meter, tenant, from, to, cause } = view.filters,
      scope = { meter, tenant, first_day: from, last_day: to };
    const filtered = Object.values(scope).some(value => value);
    const [status, coverage, causes, days, windows] = await Promise.all([
      filtered ? {} : statusOf(view),
      view.get('coverage'),
      view.get('divergence/causes', scope),
      view.get('divergence/days', { ...scope, cause, limit: 6 }),
      listCard(
        view,
        'By window',
        'divergence',
        { ...scope, cause },
        [
          ['Window', r => moment(r.window_start, view.zone), 'tight'],
          ['Meter', r => r.meter],
          ['Tenant', r => r.tenant_id],
          ['Dimensions', r => pairs(r.dimensions)],
          ['Fast', r => number(r.fast_value), 'number'],
          ['Final', r => number(r.final_value), 'number'],
          [
            'Difference',
            r => [signed(minus(r.final_value ?? '0', r.fast_value ?? '0')), ...unit(r.unit)],
            'number strong',
          ],
          ['Cause', r => (r.cause.includes(',') ? pairs(r.amounts, signed) : causeBadge(r.cause))],
        ],
        noMatch(),
      ),
    ]);
    const summary = !filtered && verdict(causes.rows, coverage.rows, status, view.zone);
    if (!causes.rows.length) {
      return [
        summary,
        card(
          'By cause',
          null,
          filtered
            ? noMatch()
            : empty(
                'No differences are on record',
                'Reconcile compares fast with final numbers, window by window.',
                'tallyline reconcile',
              ),
        ),
      ];
    }
    /** @type {import('../table.js').Column[]} */
    const counts = [
      ['Differences', r => number(r.differences), 'number'],
      ['Net events', r => signed(r.net_events), 'number'],
    ];
    return [
      summary,
      card(
        'By cause',
        muted('A difference is one series in one window. Net events are final less fast.'),
        table(
          causes.rows,
          [
            ['Cause', r => link(linkWith({ cause: r.cause }), causeBadge(r.cause))],
            ...counts,
            ['Tenants', r => number(r.tenants), 'number'],
            ['Meaning', r => muted(meanings[r.cause] ?? 'These causes together'), 'prose hint'],
          ],
          r => r.cause === cause,
        ),
      ),
      days.rows.length > 0 &&
        card(
          'By tenant and day',
          muted('Unexplained first, then the most differences'),
          table(days.rows, [
            [
              'Tenant',
              r =>
                link(
                  linkWith({ meter: r.meter, tenant: r.tenant_id, from: r.day, to: r.day, cause: r.cause }),
                  r.tenant_id,
                ),
            ],
            ['Meter', r => r.meter],
            ['Day', r => r.day, 'tight'],
            ['Cause', r => causeBadge(r.cause)],
            ...counts,
          ]),
          cutShort(days),
        ),
      windows,
    ];
  },
};
