import { chart } from '../chart.js';
import { el } from '../dom.js';
import { linkTo } from '../route.js';
import { meterOf, noUsage } from '../selection.js';
import { moment, span } from '../time.js';
import {
  card,
  counted,
  link,
  muted,
  number,
  quantity,
  redefinedBanner,
  tile,
  tiles,
  unit,
} from '../widgets.js';
import { blockedAccounts } from './arrears.js';
import { statusOf, verdict } from './divergence.js';
import { accountOf, lastReadingRun } from './records.js';
import { usageOf } from './usage.js';

/**
 * The page has no control that could undo a meter which the config has lost.
 * @param {import('../app.js').View} view
 */
function withKnownMeter(view) {
  const known = view.meters.some(m => m.meter === view.filters.meter);
  return known ? view : { ...view, filters: { ...view.filters, meter: '' } };
}

/**
 * Shows a total and a chart for each unit.
 * @param {import('../app.js').View} view
 */
async function usageCards(view) {
  const { total, buckets, whole, range } = await usageOf(view);
  const { meter } = meterOf(view);
  const tabs =
    view.meters.length > 1 &&
    view.meters
      .slice(0, 5)
      .map(m =>
        el(
          'a',
          { href: linkTo('', { meter: m.meter }), 'aria-current': m.meter === meter && 'true' },
          m.meter,
        ),
      );
  const caption = `${meter}, ${span(range.from, range.to, range.zone)}`;
  const units = total.rows.flatMap(row => [
    el('p', { class: 'headline' }, el('strong', {}, quantity(row.value, row.unit)), ' ', muted(caption)),
    ...(whole
      ? chart(
          buckets.filter(bucket => bucket.unit === row.unit),
          range,
        )
      : []),
  ]);
  const aside = [tabs && el('div', { class: 'tabs' }, tabs), link(linkTo('usage', { meter }), 'Explore')];
  return [redefinedBanner(total), card(`Usage by ${range.by}`, aside, units.length ? units : noUsage(view))];
}

/**
 * @param {import('../api.js').Row | undefined} covered
 * @param {string} zone
 */
function finalTile(covered, zone) {
  const stale = covered?.stale_days > 0,
    [day, time] = covered ? moment(covered.covered_to, zone).split(' ') : [];
  return tile({
    label: 'Final numbers up to',
    href: linkTo('records', { kind: 'backfill' }),
    value: covered ? [day, ...unit(time)] : 'None yet',
    note: !covered
      ? 'No backfill has run'
      : stale
        ? `${counted(covered.stale_days, 'stale day')} to backfill`
        : 'No day is stale',
    tone: stale ? 'warn' : 'plain',
  });
}

/** @param {import('../api.js').Answer | undefined} states */
function quotaTile(states) {
  const unknown = states?.unknown ? `, and ${states.unknown} unknown` : '';
  return tile({
    label: 'Quotas exhausted',
    href: linkTo('quotas'),
    value: number(states?.exhausted ?? null),
    note: states ? `${states.warning || 'None'} nearing the limit${unknown}` : 'The config has none',
    tone: states?.exhausted || unknown ? 'warn' : 'plain',
  });
}

/** @param {import('../api.js').Row[]} totals */
function arrearsTile(totals) {
  const blocked = blockedAccounts(totals);
  const amounts = totals.map(row => el('span', { class: 'line' }, quantity(row.open_amount, row.currency)));
  return tile({
    label: 'Open bills',
    href: linkTo('arrears'),
    value: totals.length ? amounts : number(null),
    note: totals.length ? `${counted(blocked, 'account')} blocked` : 'Nothing has been settled',
    tone: blocked ? 'warn' : 'plain',
  });
}

/** @type {import('../app.js').Page} */
export const overview = {
  title: 'Overview',
  lead: 'Whether the books agree, and what needs a look.',
  async draw(view) {
    const [status, coverage, causes, rejects, arrears, run, quotas, usage] = await Promise.all([
      statusOf(view),
      view.get('coverage'),
      view.get('divergence/causes'),
      view.get('rejects/reasons', { limit: 1 }),
      view.get('arrears/totals'),
      lastReadingRun(view, {}),
      view.meters.some(m => m.has_quota) ? view.get('quotas', { limit: 1 }) : undefined,
      view.meters.length ? usageCards(withKnownMeter(view)) : [],
    ]);
    const rejected = rejects.rows.at(0)?.all_rejects ?? 0;
    return [
      verdict(causes.rows, coverage.rows, status, view.zone),
      tiles([
        finalTile(
          coverage.rows.find(row => row.kind === 'backfill'),
          view.zone,
        ),
        tile({
          label: 'Rejects',
          href: linkTo('rejects'),
          value: number(rejected),
          note: rejected ? 'Left out until mended' : 'Every record could be read',
        }),
        quotaTile(quotas),
        arrearsTile(arrears.rows),
      ]),
      ...usage,
      run && accountOf(run, true),
    ];
  },
};
