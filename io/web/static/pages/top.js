import { choiceFilter } from '../filters.js';
import { linkTo } from '../route.js';
import { meterOf, noMeters, noUsage, selection, selectionFilters } from '../selection.js';
import { csvButton, cutShort, table } from '../table.js';
import { span } from '../time.js';
import { bar, card, link, muted, number, quantity, redefinedBanner, sourceBadge } from '../widgets.js';

const PLACES = '25';

/**
 * The page opens on a meter that has a top list.
 * @param {import('../app.js').View} view
 */
const ranked = view => ({
  ...view,
  meters: view.meters.toSorted((a, b) => Number(!a.top_by) - Number(!b.top_by)),
});

/** @type {import('../app.js').Page} */
export const top = {
  title: 'Top',
  lead: 'The largest groups, ranked exactly over the whole range.',
  filters(view) {
    if (!view.meters.length) return [];
    const meter = meterOf(ranked(view));
    return [
      ...selectionFilters(ranked(view), ['by']),
      choiceFilter(
        'by',
        'Rank by',
        [['tenant_id', 'Tenant'], ...meter.dimensions.map((/** @type {string} */ name) => [name])],
        { chosen: meter.top_by ?? 'tenant_id' },
      ),
      choiceFilter('n', 'Places', [['10'], [PLACES], ['100'], ['1000']], { chosen: PLACES }),
    ];
  },
  async draw(view) {
    if (!view.meters.length) return [noMeters()];
    const { by, n, ...shared } = view.filters,
      params = { ...(await selection(ranked(view))), by, n: n || PLACES };
    const answer = await view.get('top', params),
      isTenant = answer.by === 'tenant_id';
    const title = `${answer.meter} by ${isTenant ? 'tenant' : answer.by}`,
      during = muted(span(answer.from, answer.to, shared.timezone || view.zone));
    if (!answer.rows.length) return [redefinedBanner(answer), card(title, during, noUsage(view))];
    const largest = new Map(
      answer.rows
        .filter(row => row.value !== null)
        .toReversed()
        .map(row => [row.unit, row.value]),
    );
    const usageOf = (/** @type {string} */ key) =>
      linkTo('usage', { ...shared, meter: answer.meter, [isTenant ? 'tenant' : `where.${answer.by}`]: key });
    return [
      redefinedBanner(answer),
      card(
        title,
        [during, sourceBadge(answer.source), csvButton('top', params)],
        table(answer.rows, [
          ['Rank', r => muted(String(r.rank)), 'number rank'],
          [
            isTenant ? 'Tenant' : answer.by,
            r => (r.key === null ? muted('none') : link(usageOf(r.key), r.key)),
          ],
          ['Value', r => quantity(r.value, r.unit), 'number strong'],
          ['', r => bar(r.value, largest.get(r.unit)), 'gauge'],
          ['Events', r => number(r.events), 'number hint'],
        ]),
        cutShort(answer),
      ),
    ];
  },
};
