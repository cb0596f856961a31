import { percent } from '../decimal.js';
import { choiceFilter, textFilter } from '../filters.js';
import { csvButton, pager, paging, table } from '../table.js';
import { badge, bar, card, empty, muted, noMatch, number, quantity, tile, tiles } from '../widgets.js';

/** @type {Record<string, import('../widgets.js').Tone>} */
const tones = { ok: 'good', warning: 'warn', exhausted: 'bad', unknown: 'bad' };

/** @type {import('../app.js').Page} */
export const quotas = {
  title: 'Quotas',
  lead: 'How much of its limit each tenant has used in the current period.',
  filters: view => [
    choiceFilter('meter', 'Meter', [
      ['', 'All'],
      ...view.meters.filter(m => m.has_quota).map(m => [m.meter]),
    ]),
    textFilter('tenant', 'Tenant'),
  ],
  async draw(view) {
    if (!view.meters.some(m => m.has_quota)) {
      return [
        card(
          'Tenants',
          null,
          empty(
            'The config has no quotas',
            'Add one, and start the server again.',
            'quotas:\n  - {meter: api_calls, period: month, limit: 1000000, warnAt: [0.8]}',
          ),
        ),
      ];
    }
    const { meter, tenant } = view.filters,
      answer = await view.get('quotas', { meter, tenant, ...paging() });
    if (!answer.rows.length)
      return [
        card(
          'Tenants',
          null,
          tenant
            ? noMatch()
            : empty('Nothing is used yet', 'A tenant is listed once it has usage in the current period.'),
          pager(answer),
        ),
      ];
    return [
      tiles([
        tile({
          label: 'Exhausted',
          value: number(answer.exhausted),
          note: 'At or past the limit',
          tone: answer.exhausted ? 'bad' : 'plain',
        }),
        tile({
          label: 'Warning',
          value: number(answer.warning),
          note: 'Past a threshold',
          tone: answer.warning ? 'warn' : 'plain',
        }),
        tile({ label: 'Within', value: number(answer.ok), note: 'Below every threshold' }),
        answer.unknown > 0 &&
          tile({
            label: 'Unknown',
            value: number(answer.unknown),
            note: 'The usage has no value',
            tone: 'bad',
          }),
      ]),
      card(
        'Tenants',
        csvButton('quotas', { meter, tenant }),
        table(answer.rows, [
          ['Tenant', r => r.tenant_id],
          ['Meter', r => r.meter],
          ['State', r => badge(r.state, tones[r.state])],
          ['Share', r => (r.used === null ? number(null) : percent(r.used, r.quota)), 'number strong'],
          ['', r => bar(r.used, r.quota, r.state === 'ok' ? 'info' : tones[r.state]), 'gauge short'],
          ['Used', r => number(r.used), 'number'],
          ['Limit', r => number(r.quota), 'number'],
          ['Remaining', r => quantity(r.remaining, r.unit), 'number'],
          ['Period', r => r.period, 'tight'],
          ['Source', r => muted(r.source)],
        ]),
        pager(answer),
      ),
    ];
  },
};
