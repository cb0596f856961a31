import { el } from '../dom.js';
import { anyMeterFilter, chipFilter, textFilter } from '../filters.js';
import { linkWith } from '../route.js';
import { cutShort, listCard, table } from '../table.js';
import { toSecond } from '../time.js';
import { bar, card, counted, empty, link, muted, noMatch, number } from '../widgets.js';

/** @type {import('../app.js').Page} */
export const rejects = {
  title: 'Rejects',
  lead: 'Records and values that could not be read. One goes from here when a later run counts it.',
  filters: view => [anyMeterFilter(view), textFilter('tenant', 'Tenant'), chipFilter('reason', 'Reason')],
  async draw(view) {
    const { meter, tenant, reason } = view.filters;
    const [reasons, list] = await Promise.all([
      view.get('rejects/reasons', { meter, tenant, limit: 10 }),
      listCard(
        view,
        'Each reject',
        'rejects',
        { meter, tenant, reason },
        [
          [
            'Reason and record',
            r => [
              r.reason,
              el('pre', { class: 'raw' }, r.raw, r.raw_cut && muted(' …')),
              el('small', { class: 'muted' }, `${r.source}, ${r.position}`),
            ],
            'wide',
          ],
          ['Tenant', r => r.tenant_id ?? muted('—')],
          ['Meter', r => r.meter ?? muted('—')],
          ['Run', r => r.run_id, 'tight hint'],
          ['Arrived', r => (r.arrived_at ? toSecond(r.arrived_at, view.zone) : muted('—')), 'tight'],
        ],
        noMatch(),
      ),
    ]);
    if (!reasons.rows.length)
      return [
        card(
          'By reason',
          null,
          meter || tenant ? noMatch() : empty('There are no rejects', 'Every record so far could be read.'),
        ),
      ];
    const total = reasons.rows[0].all_rejects;
    return [
      card(
        'By reason',
        muted(counted(total, 'reject')),
        table(
          reasons.rows,
          [
            ['Reason', r => link(linkWith({ reason: r.reason }), r.reason), 'prose'],
            ['Rejects', r => number(r.rejects), 'number strong'],
            ['', r => bar(r.rejects, total), 'gauge'],
          ],
          r => r.reason === reason,
        ),
        cutShort(reasons),
      ),
      list,
    ];
  },
};
