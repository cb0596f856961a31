// Someone who types a filter and goes straight to a link or a button clicks on a page that was
// drawn for the filters before. The click must still land, and act on what was typed.
import { byId } from './dom.js';
import { linkTo, route } from './route.js';
import { banner } from './widgets.js';

/** @type {Promise<void>} */
let press = Promise.resolve();
let release = () => {};
/** @type {string | undefined} the address whose CSV was asked for before its page was drawn */
let wanted;

/** Waits while a link or a button is held down, since to replace it would lose the click. */
export const whenReleased = () => press;

/** @param {Event} event @returns {Element | null} */
const controlAt = event => /** @type {Element} */ (event.target).closest('main a, main button');

/** @param {PointerEvent} event */
function hold(event) {
  release();
  if (event.button === 0 && controlAt(event)) press = new Promise(resolve => (release = resolve));
}

/** Not every browser takes the focus from a field at a click elsewhere, and only that applies it. */
function applyTyping() {
  /** @type {HTMLElement | null} */ (byId('filters').querySelector('input:focus'))?.blur();
}

/**
 * Gives a link the filters that have changed since it was drawn, but for those that it sets itself.
 * @param {string} href
 * @param {string} drawnAt
 */
function withNewFilters(href, drawnAt) {
  const { page, filters } = route(href);
  const before = route(drawnAt).filters;
  const now = route().filters;
  for (const name of Object.keys({ ...before, ...now })) {
    if (now[name] !== before[name] && filters[name] === before[name]) filters[name] = now[name];
  }
  return linkTo(page, filters);
}

/** @param {Event} event */
function catchUp(event) {
  const control = controlAt(event);
  if (!control) return;
  applyTyping();
  const drawnAt = control.closest('[data-address]')?.getAttribute('data-address');
  if (drawnAt == null || drawnAt === location.hash) return;
  const href = control.getAttribute('href');
  if (href) {
    control.setAttribute('href', withNewFilters(href, drawnAt));
  } else if (event.type === 'click' && control.matches('[data-csv]')) {
    event.stopPropagation();
    wanted = location.hash;
  }
}

/**
 * Starts the download that has waited for the page of an address.
 * @param {string} address
 */
export function finishDownload(address) {
  const due = wanted === address;
  wanted = undefined;
  if (!due) return;
  const button = /** @type {HTMLElement | null} */ (byId('content').querySelector('[data-csv]'));
  if (button) button.click();
  else byId('trouble').replaceChildren(banner('warn', 'There is no file', 'These filters give no rows.'));
}

addEventListener('pointerdown', hold);
// The click follows the pointer's release within the same task.
for (const type of ['pointerup', 'pointercancel', 'contextmenu'])
  addEventListener(type, () => setTimeout(release));
for (const type of ['click', 'auxclick', 'contextmenu']) addEventListener(type, catchUp, { capture: true });
