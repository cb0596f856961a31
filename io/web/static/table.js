// Tables, with their paging and their CSV.
import { download } from './api.js';
import { grouped } from './decimal.js';
import { byId, el } from './dom.js';
import { linkWith, route } from './route.js';
import { banner, card } from './widgets.js';

/** @typedef {import('./api.js').Row} Row */
/** @typedef {import('./dom.js').Child} Child */
/** @typedef {[heading: string, cell: (row: Row) => Child | Child[], classes?: string]} Column */

const PAGE = 50;

/** The part of a long list that the address asks for. */
export const paging = () => ({ limit: PAGE, offset: Math.max(0, parseInt(route().filters.offset) || 0) });

/**
 * @param {Row[]} rows
 * @param {Column[]} columns
 * @param {(row: Row) => boolean} [isChosen]
 */
export const table = (rows, columns, isChosen) =>
  el(
    'div',
    { class: 'scroll' },
    el(
      'table',
      { class: columns.filter(([, , classes = '']) => !/hint|gauge/.test(classes)).length > 4 && 'many' },
      el(
        'thead',
        {},
        el(
          'tr',
          {},
          columns.map(([heading, , classes]) => el('th', { class: classes, scope: 'col' }, heading)),
        ),
      ),
      el(
        'tbody',
        {},
        rows.map(row =>
          el(
            'tr',
            { class: isChosen?.(row) && 'chosen' },
            columns.map(([heading, cell, classes]) =>
              el('td', { class: classes, 'data-heading': heading }, cell(row)),
            ),
          ),
        ),
      ),
    ),
  );

/** @param {{rows: Row[], more: boolean}} answer */
export function pager({ rows, more }) {
  const { offset } = paging();
  return (
    (more || offset > 0) &&
    el(
      'footer',
      {},
      el(
        'span',
        {},
        rows.length ? `Rows ${grouped(offset + 1)} to ${grouped(offset + rows.length)}` : 'Past the last row',
      ),
      offset > 0 &&
        el('a', { class: 'button', href: linkWith({ offset: Math.max(0, offset - PAGE) }) }, 'Previous'),
      more && el('a', { class: 'button', href: linkWith({ offset: offset + PAGE }) }, 'Next'),
    )
  );
}

/** @param {string} path @param {import('./api.js').Params} params */
export function csvButton(path, params) {
  const button = el('button', { type: 'button', 'data-csv': JSON.stringify([path, params]) }, 'Download CSV');
  button.addEventListener('click', () =>
    download(path, params).catch(problem => {
      byId('trouble').replaceChildren(banner('bad', 'There is no file', problem.message));
      byId('trouble').scrollIntoView();
    }),
  );
  return button;
}

/**
 * Fetches and shows a page of a long list. A page of the dashboard has at most one.
 * @param {import('./app.js').View} view
 * @param {string} title
 * @param {string} path
 * @param {import('./api.js').Params} params
 * @param {Column[]} columns
 * @param {Child} none what stands in place of no rows
 * @param {(row: Row) => boolean} [isChosen]
 */
export async function listCard(view, title, path, params, columns, none, isChosen) {
  const answer = await view.get(path, { ...params, ...paging() }),
    any = answer.rows.length > 0;
  return card(
    title,
    any && csvButton(path, params),
    any ? table(answer.rows, columns, isChosen) : none,
    pager(answer),
  );
}

/**
 * Says that a summary is not whole.
 * @param {import('./api.js').Answer} answer
 */
export const cutShort = ({ rows, more }) =>
  more && el('footer', {}, el('span', {}, `These are the first ${rows.length}. Filter to see the others.`));
