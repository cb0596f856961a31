import { anyMeterFilter, textFilter } from '../filters.js';
import { linkWith } from '../route.js';
import { cutShort, listCard, table } from '../table.js';
import { badge, card, empty, link, muted, noMatch, number, pairs, quantity } from '../widgets.js';

/** @type {import('../app.js').Page} */
export const statements = {
  title: 'Statements',
  lead: 'Closed months. A line never changes: later news comes as an adjustment.',
  filters: view => [
    textFilter('period', 'Month', 'YYYY-MM'),
    textFilter('tenant', 'Tenant'),
    anyMeterFilter(view),
  ],
  async draw(view) {
    const { tenant, meter } = view.filters,
      totals = await view.get('statements', { tenant, meter, limit: 36 });
    if (!totals.rows.length) {
      return [
        card(
          'Months',
          null,
          tenant || meter
            ? noMatch()
            : empty(
                'No month has been closed',
                'Give the config prices, backfill a whole month, and close it.',
                'tallyline close --period YYYY-MM --dry-run',
              ),
        ),
      ];
    }
    const period = view.filters.period || totals.rows[0].period;
    return [
      card(
        'Months',
        null,
        table(
          totals.rows,
          [
            ['Month', r => link(linkWith({ period: r.period }), r.period), 'tight'],
            ['Total', r => quantity(r.amount, r.currency), 'number strong'],
            ['Usage', r => number(r.usage_amount), 'number'],
            ['Adjustments', r => number(r.adjustment_amount), 'number'],
            ['Tenants', r => number(r.tenants), 'number'],
            ['Lines', r => number(r.lines), 'number'],
          ],
          r => r.period === period,
        ),
        cutShort(totals),
      ),
      await listCard(
        view,
        `Lines of ${period}`,
        'statements/lines',
        { period, tenant, meter },
        [
          ['Tenant', r => r.tenant_id],
          ['Meter', r => [r.meter, ' ', ...pairs(r.dimensions)]],
          ['Kind', r => (r.kind === 'adjustment' ? badge(`adjusts ${r.for_period}`, 'warn') : muted(r.kind))],
          ['Quantity', r => quantity(r.quantity, r.unit), 'number'],
          ['Unit price', r => number(r.unit_price), 'number'],
          ['Per', r => number(r.per), 'number'],
          ['Amount', r => quantity(r.amount, r.currency), 'number strong'],
        ],
        noMatch(),
      ),
    ];
  },
};
