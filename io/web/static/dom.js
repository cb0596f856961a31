// Builds elements. A string only ever becomes a text node, so users' text stays text.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...present(children.flat()));
  return element;
}

/** @param {Child[]} children */
export const present = children => /** @type {(Node | string)[]} */ (children.filter(child => child));

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Sets a length as a share of the parent's. The content security policy allows no style attribute.
 * @param {HTMLElement} element
 * @param {string} property
 * @param {number} share
 */
export function placed(element, property, share) {
  element.style.setProperty(property, `${(100 * share).toFixed(3)}%`);
  return element;
}

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces only the children that differ, so that a refresh keeps the focus and scrolling of the rest.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function update(parent, children) {
  const before = [...parent.children],
    after = /** @type {Element[]} */ (present(children));
  if (before.length !== after.length) return parent.replaceChildren(...after);
  after.forEach((fresh, i) => {
    if (fresh.isEqualNode(before[i])) return;
    const scrolled = before[i].querySelector('.scroll')?.scrollLeft;
    before[i].replaceWith(fresh);
    fresh.querySelector('.scroll')?.scrollTo(scrolled ?? 0, 0);
  });
}
