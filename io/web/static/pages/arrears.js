import { isZero } from '../decimal.js';
import { choiceFilter, textFilter } from '../filters.js';
import { linkTo } from '../route.js';
import { listCard, table } from '../table.js';
import {
  badge,
  card,
  counted,
  empty,
  link,
  muted,
  noMatch,
  number,
  quantity,
  tile,
  tiles,
} from '../widgets.js';

/** @param {import('../api.js').Row} row */
const isClear = row => row.open_amount !== null && isZero(row.open_amount);

/** @param {import('../api.js').Row[]} totals @returns {number} */
export const blockedAccounts = totals => totals.reduce((sum, row) => sum + row.blocked_parties, 0);

/** @type {import('../table.js').Column[]} */
const partyColumns = [
  ['Party', r => link(linkTo('arrears', { party: r.party }), r.party)],
  ['Open', r => quantity(r.open_amount, r.currency), 'number strong'],
  [
    'State',
    r => (r.blocked ? badge('blocked', 'bad') : isClear(r) ? badge('clear', 'good') : badge('open', 'plain')),
  ],
  ['Oldest open month', r => r.oldest_open_month ?? muted('—'), 'tight'],
  ['Unused credit', r => quantity(r.unused_credit, r.currency), 'number'],
];

/** @type {import('../table.js').Column[]} */
const billColumns = [
  ['Bill', r => r.bill_id],
  ['Date', r => r.date, 'tight'],
  ['Amount', r => number(r.amount), 'number'],
  ['Cleared', r => number(r.cleared), 'number'],
  ['Open', r => quantity(r.open_amount, r.currency), 'number strong'],
  [
    'State',
    r =>
      r.held
        ? badge('held', 'warn')
        : isClear(r)
          ? badge('cleared', 'good')
          : r.payable
            ? badge('payable', 'plain')
            : badge('not payable', 'bad'),
  ],
];

/** @type {import('../app.js').Page} */
export const arrears = {
  title: 'Arrears',
  lead: 'What is still open once bills are cleared, oldest first, against invoices and payments.',
  filters: () => [
    textFilter('party', 'Party'),
    choiceFilter('blocked', 'State', [
      ['', 'All'],
      ['true', 'Blocked'],
      ['false', 'Not blocked'],
    ]),
  ],
  async draw(view) {
    const { party, blocked } = view.filters;
    if (party) {
      const [accounts, bills] = await Promise.all([
        view.get('arrears', { party, blocked }),
        listCard(
          view,
          'Bills',
          'bills',
          { party },
          billColumns,
          empty('This party has no bills', 'It has only credit.'),
        ),
      ]);
      return accounts.rows.length
        ? [card('Accounts', null, table(accounts.rows, partyColumns)), bills]
        : [card('Accounts', null, noMatch())];
    }
    const [totals, parties] = await Promise.all([
      view.get('arrears/totals'),
      listCard(
        view,
        'Parties',
        'arrears',
        { blocked },
        partyColumns,
        blocked
          ? noMatch()
          : empty(
              'Nothing has been settled',
              'Settle clears bills and closed statements against invoices and payments.',
              'tallyline settle --statements --input FILE',
            ),
      ),
    ]);
    return [
      totals.rows.length > 0 &&
        tiles([
          ...totals.rows.map(r =>
            tile({
              label: `Open in ${r.currency}`,
              value: quantity(r.open_amount, r.currency),
              note: `Across ${counted(r.parties, 'party', 'parties')}`,
            }),
          ),
          tile({
            label: 'Blocked accounts',
            value: number(blockedAccounts(totals.rows)),
            note: 'Their open bills are not payable',
            href: linkTo('arrears', { blocked: 'true' }),
          }),
        ]),
      parties,
    ];
  },
};
