// The address holds the page and all its filters, as in #/usage?meter=tokens, so a link shows the same to anyone.
import { queryString } from './api.js';

/** @typedef {Record<string, string>} Filters */

/**
 * @param {string} [address]
 * @returns {{page: string, filters: Filters}}
 */
export function route(address = location.hash) {
  const [, page, query] = /** @type {RegExpMatchArray} */ (address.match(/^#?\/?([^?]*)\??(.*)$/));
  return { page, filters: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string} page @param {import('./api.js').Params} filters */
export const linkTo = (page, filters = {}) => `#/${page}${queryString(filters)}`;

/**
 * Links to this page with some filters changed, from its first row.
 * @param {import('./api.js').Params} changes
 */
export const linkWith = changes => linkTo(route().page, { ...route().filters, offset: null, ...changes });
