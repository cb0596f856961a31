import { grouped, percent } from '../decimal.js';
import { el, placed } from '../dom.js';
import { chipFilter, choiceFilter } from '../filters.js';
import { linkTo, linkWith } from '../route.js';
import { listCard, table } from '../table.js';
import { moment, span, toSecond } from '../time.js';
import { badge, banner, card, counted, empty, link, muted, noMatch, number } from '../widgets.js';

const dispositions = [
  ['counted', 'Counted', 'A meter counted the event'],
  ['duplicate', 'Duplicate', 'A repeated delivery'],
  ['conflict', 'Conflict', 'A repeat that would have metered differently'],
  ['corrected', 'Corrected', 'Voided or replaced, or the correction itself'],
  ['unmatched', 'Unmatched', 'No meter took the event'],
  ['out_of_range', 'Out of range', 'In a window that the run did not claim'],
  ['late', 'Late', 'Arrived after its window closed; a backfill counts it'],
  ['missed', 'Missed', 'Reached the stream after its window had gone; a backfill counts it'],
  ['rejected', 'Rejected', 'Could not be read'],
];

/** @type {Record<string, import('../widgets.js').Tone>} */
const tones = { published: 'good', running: 'info', failed: 'bad', draft: 'warn' };

/** @param {import('../api.js').Row} run */
const stateBadge = run => badge(run.state, tones[run.state] ?? 'plain');

/**
 * Shows where a run's records went, and checks that they add up.
 * @param {import('../api.js').Row} run
 * @param {boolean} brief
 */
export function accountOf(run, brief) {
  const rows = dispositions
    .map(([key, name, meaning]) => ({ key, name, meaning, count: run[key] }))
    .filter(
      row => row.count > 0 || (!brief && (run.kind === 'stream' || !['late', 'missed'].includes(row.key))),
    );
  const lost = run.read - rows.reduce((sum, row) => sum + row.count, 0);
  /** @param {import('../api.js').Row} row */
  const key = row => [
    el('i', { class: `swatch ${row.key}` }),
    row.key === 'rejected' && row.count ? link(linkTo('rejects'), row.name) : row.name,
  ];
  return card(
    `Where ${counted(run.read, 'record')} went`,
    [
      link(linkTo('records', { run: run.run_id }), run.run_id),
      lost ? badge(`${grouped(lost)} unaccounted for`, 'bad') : badge('all accounted for', 'good'),
    ],
    el(
      'div',
      { class: 'stack' },
      rows.map(
        row =>
          row.count > 0 &&
          placed(el('i', { class: row.key, title: row.name }), 'width', row.count / run.read),
      ),
    ),
    brief
      ? el(
          'div',
          { class: 'legend' },
          rows.map(row => el('span', {}, key(row), el('b', {}, grouped(row.count)))),
        )
      : table(rows, [
          ['Disposition', key, 'tight'],
          ['Records', r => number(r.count), 'number strong'],
          ['Share', r => percent(r.count, run.read), 'number'],
          ['Meaning', r => muted(r.meaning), 'prose hint'],
        ]),
  );
}

/**
 * @param {import('../app.js').View} view
 * @param {import('../api.js').Params} params
 */
export const lastReadingRun = async (view, params) =>
  (await view.get('runs', { ...params, with_records: 'true', limit: 1 })).rows.at(0);

/** @type {import('../app.js').Page} */
export const records = {
  title: 'Records',
  lead: 'Every record that a run reads ends in exactly one disposition.',
  filters: () => [
    choiceFilter(
      'kind',
      'Kind of run',
      [
        ['', 'All'],
        ['backfill'],
        ['stream'],
        ['reconcile'],
        ['recount'],
        ['close'],
        ['settle'],
        ['alert'],
        ['overflow'],
      ],
      { changes: () => ({ run: null }) },
    ),
    chipFilter('run', 'Run'),
  ],
  async draw(view) {
    const { kind, run: id } = view.filters;
    const run = id ? (await view.get('runs', { run: id })).rows.at(0) : await lastReadingRun(view, { kind });
    return [
      !!id && !run && banner('warn', 'There is no such run', id),
      run?.error && banner('bad', `${run.run_id} failed`, run.error),
      run?.state === 'running' &&
        banner(
          'plain',
          `${run.run_id} has not ended`,
          'A stream stores its counts when it stops. Until then they are in its status line and its metrics.',
        ),
      run?.read > 0 && run && accountOf(run, false),
      await listCard(
        view,
        'Runs',
        'runs',
        { kind },
        [
          [
            'Run',
            r =>
              r.read > 0 || r.error || r.state === 'running'
                ? link(linkWith({ run: r.run_id }), r.run_id)
                : r.run_id,
            'tight',
          ],
          ['State', stateBadge],
          ['Started', r => toSecond(r.started_at, view.zone), 'tight'],
          [
            'Covers',
            r =>
              r.note ??
              (r.range_from &&
                (r.range_to ? span(r.range_from, r.range_to, view.zone) : moment(r.range_from, view.zone))) ??
              muted('—'),
            'prose hint',
          ],
          ...['Read', 'Counted', 'Rejected'].map(
            name =>
              /** @type {import('../table.js').Column} */ ([
                name,
                r => number(r.read ? r[name.toLowerCase()] : null),
                'number',
              ]),
          ),
        ],
        kind
          ? noMatch()
          : empty(
              'Nothing has run yet',
              'Each backfill and stream is listed here, with what became of its records.',
              'tallyline backfill --input FILE',
            ),
        r => r.run_id === run?.run_id,
      ),
    ];
  },
};
