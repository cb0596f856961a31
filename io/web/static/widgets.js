// The parts that pages are made of.
import { grouped } from './decimal.js';
import { el, placed } from './dom.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

/**
 * @param {string} title
 * @param {Child | Child[]} aside
 * @param {...(Child | Child[])} body
 */
export const card = (title, aside, ...body) =>
  el(
    'section',
    { class: 'card' },
    el('header', {}, el('h2', {}, title), el('div', { class: 'aside' }, aside)),
    ...body,
  );

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone) => el('span', { class: `badge ${tone}` }, text);

/** @param {string} source fast, final or mixed */
export const sourceBadge = source => badge(source, source === 'final' ? 'info' : 'plain');

/**
 * @param {string} title
 * @param {string} advice
 * @param {string} [command]
 */
export const empty = (title, advice, command) =>
  el('div', { class: 'empty' }, el('h3', {}, title), el('p', {}, advice), command && el('pre', {}, command));

export const noMatch = () =>
  empty('Nothing matches these filters', 'Names must match exactly, letter case too.');

/** @param {Tone} tone @param {string} title @param {...Child} text */
export const banner = (tone, title, ...text) =>
  el('div', { class: `banner ${tone}` }, el('strong', {}, title), el('p', {}, ...text));

/** @param {{label: string, value: Child | Child[], note?: Child | Child[], href?: string, tone?: Tone}} tile */
export const tile = ({ label, value, note, href, tone = 'plain' }) => {
  const figure = el('strong', {}, value);
  figure.classList.toggle('long', String(figure.textContent).length > 18);
  return el(
    href ? 'a' : 'div',
    { class: `tile ${tone}`, href },
    el('span', {}, label),
    figure,
    el('small', {}, note),
  );
};

/** @param {Child[]} all */
export const tiles = all => el('div', { class: 'tiles' }, all);

/**
 * @param {string | number} part
 * @param {string | number} whole
 * @param {Tone} tone
 */
export const bar = (part, whole, tone = 'info') =>
  el(
    'div',
    { class: `bar ${tone}` },
    placed(el('i', {}), 'width', Math.max(0, Math.min(1, Number(part) / Number(whole) || 0))),
  );

/** @param {string} href @param {Child} text */
export const link = (href, text) => el('a', { href }, text);

/** @param {Child} text */
export const muted = text => el('span', { class: 'muted' }, text);

/** @param {string | number | null} value */
export const number = value => (value === null ? muted('—') : grouped(value));

/** @param {string} name a unit or a currency, or empty */
export const unit = name => (name ? [' ', el('span', { class: 'unit' }, name)] : []);

/**
 * @param {string | null} value
 * @param {string} name its unit or currency
 */
export const quantity = (value, name) => [number(value), ...unit(name)];

/** @param {number} n @param {string} one @param {string} many */
export const counted = (n, one, many = `${one}s`) => `${grouped(n)} ${n === 1 ? one : many}`;

/**
 * @param {string} json an object of texts
 * @param {(value: string) => string} spell
 */
export const pairs = (json, spell = String) =>
  Object.entries(JSON.parse(json || '{}')).map(([name, value]) =>
    el('span', { class: 'pair' }, muted(name), ' ', spell(value)),
  );

/** @param {{redefined?: boolean} | Record<string, unknown>} answer of usage or top */
export const redefinedBanner = answer =>
  Boolean(answer.redefined) &&
  banner(
    'warn',
    'The meter had another definition for some of this range',
    'Values and keys may mean something else there. Backfill the range.',
  );
