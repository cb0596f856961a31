// Decimals are strings, and are worked on as strings or BigInts. Only a chart's geometry takes a float.

const SCALE = 18;

/**
 * @param {string} text
 * @returns {bigint} the number of units of 10^-18
 */
function units(text) {
  const [whole, fraction = ''] = text.split('.');
  return BigInt(whole + fraction.padEnd(SCALE, '0'));
}

/** @param {bigint} n */
function spell(n) {
  const digits = (n < 0n ? -n : n).toString().padStart(SCALE + 1, '0');
  return (n < 0n ? '-' : '') + `${digits.slice(0, -SCALE)}.${digits.slice(-SCALE)}`.replace(/\.?0*$/, '');
}

/** @param {string} a @param {string} b */
export const minus = (a, b) => spell(units(a) - units(b));

/** @param {string} text */
export const isZero = text => units(text) === 0n;

/**
 * Groups thousands, and keeps every digit.
 * @param {string | number} value a decimal, or a count
 */
export function grouped(value) {
  const [whole, fraction] = String(value).split('.');
  return whole.replace(/\B(?=(\d{3})+$)/g, ',').replace('-', '−') + (fraction ? `.${fraction}` : '');
}

/** @param {string | number} value */
export const signed = value => (units(String(value)) > 0n ? '+' : '') + grouped(value);

/**
 * Rounds down to a tenth of a percent, so that it never shows 100% for less.
 * @param {string | number} part
 * @param {string | number} whole
 */
export function percent(part, whole) {
  const [p, w] = [units(String(part)), units(String(whole))];
  if (w === 0n) return '—';
  const tenths = (p * 1000n) / w;
  return tenths === 0n && p > 0n
    ? '<0.1%'
    : `${grouped(spell(tenths * 10n ** BigInt(SCALE - 1)).replace(/^-?\d+$/, '$&.0'))}%`;
}
