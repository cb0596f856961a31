// The controls above a page. Each writes to the address, and the page is drawn from that.
import { el, present } from './dom.js';
import { linkWith, route } from './route.js';

/** @typedef {(value: string) => import('./api.js').Params} Changes */

/**
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {Changes} [changes]
 */
function field(label, control, changes) {
  control.addEventListener('change', () => {
    location.hash = linkWith({ [control.name]: control.value, ...changes?.(control.value) });
  });
  return el('label', {}, el('span', {}, label), control);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string} [placeholder]
 */
export const textFilter = (name, label, placeholder = 'All') =>
  field(
    label,
    el('input', {
      name,
      placeholder,
      value: route().filters[name],
      autocomplete: 'off',
      spellcheck: 'false',
    }),
  );

/**
 * @param {string} name
 * @param {string} label
 * @param {string[][]} options values and their labels
 * @param {{chosen?: string, changes?: Changes}} [settings] what stands if the address has none, and what else a choice changes
 */
export function choiceFilter(name, label, options, { chosen = options[0]?.[0], changes } = {}) {
  const value = route().filters[name] || chosen;
  const all = options.some(([option]) => option === value) ? options : [...options, [value]];
  return field(
    label,
    el(
      'select',
      { name },
      all.map(([option, text]) =>
        el('option', { value: option, selected: option === value }, text ?? option),
      ),
    ),
    changes,
  );
}

/** @param {import('./app.js').View} view */
export const anyMeterFilter = view =>
  choiceFilter('meter', 'Meter', [['', 'All'], ...view.meters.map(m => [m.meter])]);

/**
 * Shows a filter that a link set and no control has.
 * @param {string} name
 * @param {string} label
 */
export function chipFilter(name, label) {
  const value = route().filters[name];
  return (
    !!value &&
    el(
      'a',
      { class: 'chip', href: linkWith({ [name]: null }), title: 'Remove this filter' },
      el('span', {}, `${label}: ${value}`),
      '×',
    )
  );
}

/**
 * Keeps each control that already shows the right thing, since someone may be using it.
 * @param {HTMLElement} bar
 * @param {import('./dom.js').Child[]} fields
 */
export function showFilters(bar, fields) {
  const control = (/** @type {Element} */ field) =>
    /** @type {HTMLInputElement | null} */ (field.querySelector('[name]'));
  const look = (/** @type {Element} */ field) =>
    JSON.stringify([
      control(field)?.name,
      control(field)?.value,
      field.textContent,
      field.getAttribute('href'),
    ]);
  const before = new Map([...bar.children].map(field => [look(field), field]));
  const after = /** @type {Element[]} */ (present(fields)).map(field => before.get(look(field)) ?? field);
  for (const field of [...bar.children]) if (!after.includes(field)) field.remove();
  after.forEach((field, i) => bar.children[i] === field || bar.insertBefore(field, bar.children[i]));
}
