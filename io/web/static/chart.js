// Bars over time. Floats place things here; every number that is shown is the API's own text.
import { grouped } from './decimal.js';
import { el, placed, svg } from './dom.js';
import { bucketName, partOf } from './time.js';

/**
 * @typedef {object} Bucket
 * @property {string} from
 * @property {string} to
 * @property {string | null} value
 * @property {string} source
 * @property {boolean} partial the range cuts it, or it has not ended
 * @property {string | null} [fast] the fast value, where a stream and a backfill both cover all of it
 */

const WIDTH = 1000,
  HEIGHT = 100;

/**
 * @param {number} low
 * @param {number} high
 * @returns {number[]} round numbers that enclose both
 */
function levels(low, high) {
  const rough = (high - low || 1) / 5,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find(factor => factor * power >= rough) ?? 10),
    first = Math.floor(low / step);
  return Array.from(
    { length: Math.max(1, Math.ceil(high / step) - first) + 1 },
    (_, i) => (first + i) * step,
  );
}

const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {Bucket} bucket @param {string} zone @param {string} by */
function describe(bucket, zone, by) {
  const { value, source, fast } = bucket;
  const name = bucketName(bucket.from, zone, by) + (bucket.partial ? `, ${partOf(bucket, zone)}` : '');
  const lines = [name, `${source}: ${value === null ? 'no value' : grouped(value)}`];
  return (fast ? [...lines, `fast: ${grouped(fast)}`] : lines).join('\n');
}

/**
 * Labels some times, at least an eighth of the width apart, and round ones if there are enough.
 * @param {string[]} times
 * @param {(time: string) => number} x
 * @param {(time: string) => string} name
 */
function ticks(times, x, name) {
  const round = times.filter(time => /[05]$/.test(name(time)));
  let next = 0;
  return (round.length >= 8 ? round : times).flatMap(time => {
    if (x(time) < next || x(time) > 0.92) return [];
    next = x(time) + 0.124;
    return [placed(el('span', { class: 'tick' }, name(time)), 'left', x(time))];
  });
}

/**
 * The starts of buckets, empty ones too where all have one length.
 * @param {Bucket[]} buckets
 * @param {string} by
 * @param {number} start
 * @param {number} length
 */
function starts(buckets, by, start, length) {
  const step = { minute: 60e3, hour: 3600e3, day: 86400e3 }[by];
  if (!step || buckets.length * step > length / 2) return buckets.map(bucket => bucket.from);
  // The range may cut the first bucket at either end.
  const edge = Date.parse(Date.parse(buckets[0].from) > start ? buckets[0].from : buckets[0].to);
  // An hour into a day is still that day after the clocks have gone back.
  const first = start + ((edge - start) % step),
    lead = by === 'day' ? 3600e3 : 0,
    stride = step * Math.ceil(length / step / 400);
  return Array.from({ length: Math.ceil(length / stride) }, (_, i) =>
    new Date(first + lead + i * stride).toISOString(),
  );
}

/**
 * @param {Bucket[]} buckets
 * @param {{from: string, to: string, by: string, zone: string, linkOf?: (bucket: Bucket) => string}} range
 */
export function chart(buckets, { from, to, by, zone, linkOf }) {
  const values = buckets.flatMap(bucket => [Number(bucket.value), Number(bucket.fast ?? 0)]);
  const marks = levels(Math.min(0, ...values), Math.max(0, ...values)),
    [low, high] = [marks[0], marks[marks.length - 1]];
  const start = Date.parse(from),
    length = Date.parse(to) - start;
  const x = (/** @type {string} */ time) => (Date.parse(time) - start) / length;
  const y = (/** @type {number} */ value) => (HEIGHT * (high - value)) / (high - low);
  const name = (/** @type {string} */ time) => bucketName(time, zone, by);
  const tickName = (/** @type {string} */ time) =>
    name(time).slice(by === 'month' ? 0 : name(time).length > 10 && length <= 864e5 ? 11 : 5);

  const bars = buckets.map(bucket => {
    const left = WIDTH * x(bucket.from),
      whole = WIDTH * x(bucket.to) - left,
      width = Math.max(0.6, Math.min(whole * 0.78, 90)),
      inset = left + (whole - width) / 2;
    const [top, bottom] = [y(Math.max(0, Number(bucket.value))), y(Math.min(0, Number(bucket.value)))];
    return svg(
      linkOf ? 'a' : 'g',
      { href: linkOf?.(bucket), tabindex: linkOf && -1 },
      svg('rect', {
        class: bucket.partial ? `${bucket.source} partial` : bucket.source,
        x: inset,
        width,
        y: top,
        height: bottom - top,
      }),
      bucket.fast &&
        svg('line', { x1: inset, x2: inset + width, y1: y(Number(bucket.fast)), y2: y(Number(bucket.fast)) }),
      svg('rect', {
        class: 'target',
        x: left,
        width: whole,
        y: 0,
        height: HEIGHT,
        'data-tip': describe(bucket, zone, by),
      }),
    );
  });
  const tip = el('div', { class: 'tip' });
  const plot = el(
    'div',
    { class: 'chart' },
    marks.map(mark =>
      placed(el('div', { class: 'level' }, el('span', {}, short.format(mark))), 'top', y(mark) / HEIGHT),
    ),
    ticks(starts(buckets, by, start, length), x, tickName),
    svg(
      'svg',
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        preserveAspectRatio: 'none',
        role: 'img',
        'aria-label': `Usage by ${by}`,
      },
      bars,
    ),
    tip,
  );
  plot.addEventListener('pointermove', event => {
    const frame = plot.getBoundingClientRect(),
      at = event.clientX - frame.left;
    tip.textContent = /** @type {SVGElement} */ (event.target).dataset.tip ?? '';
    tip.style.left = `${at > frame.width / 2 ? at - tip.offsetWidth - 14 : at + 14}px`;
  });
  plot.addEventListener('pointerleave', () => (tip.textContent = ''));

  const keys = [
    ['final', 'Final'],
    ['mixed', 'Partly final'],
    ['fast', 'Fast, not yet final'],
  ].filter(([source]) => buckets.some(bucket => bucket.source === source));
  if (buckets.some(bucket => bucket.partial)) keys.push(['partial', `Only part of the ${by}`]);
  if (buckets.some(bucket => bucket.fast)) keys.push(['marker', 'What the stream counted']);
  return [
    plot,
    el(
      'div',
      { class: 'legend' },
      keys.map(([key, text]) => el('span', {}, el('i', { class: `swatch ${key}` }), text)),
    ),
  ];
}
