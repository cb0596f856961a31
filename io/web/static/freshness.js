// The indicator. It is green only while the numbers keep coming, whatever may be in their way.
import { byId } from './dom.js';

// How late an answer may be before the numbers count as stopped.
const GRACE_MILLISECONDS = 3000;
// Where queries are billed, a dashboard that nobody touches stops asking.
const IDLE_MILLISECONDS = 60 * 60 * 1000;

/** @type {string | undefined} when the numbers on show were read, as 2026-03-12 08:15:30 UTC */
let asOf;
let due = Infinity;
let failed = false;
let paused = false;
let touched = Date.now();

/** @returns {string | undefined} why the page must not refresh now */
export function heldBy() {
  if (paused) return 'paused';
  // A refresh would take away the text that someone is about to copy.
  if (String(getSelection()) !== '') return 'text is selected';
  return document.hidden ? 'the page is hidden' : undefined;
}

/** @returns {string | undefined} */
function stoppedBy() {
  if (failed) return 'the refresh failed';
  return heldBy() ?? (Date.now() > due + GRACE_MILLISECONDS ? 'waiting for the server' : undefined);
}

/** @param {string | undefined} cause */
function describe(cause) {
  if (!asOf) return cause ? 'No numbers' : '';
  return cause ? `Stopped at ${asOf}: ${cause}` : `As of ${asOf.slice('YYYY-MM-DD '.length)}`;
}

function draw() {
  const indicator = byId('freshness');
  const cause = stoppedBy();
  const text = describe(cause);
  indicator.classList.toggle('stale', !!cause);
  if (indicator.textContent !== text) indicator.textContent = text;
}

/** Notes that the server has been asked. */
export function asked() {
  due = Math.min(due, Date.now());
}

/**
 * @param {string} time that of the numbers now on show
 * @param {number} next milliseconds to the next refresh
 */
export function answered(time, next) {
  asOf = time;
  due = Date.now() + next;
  failed = false;
  draw();
}

/** @param {boolean} keepsNumbers */
export function unanswered(keepsNumbers) {
  if (!keepsNumbers) asOf = undefined;
  failed = true;
  draw();
}

/** @param {boolean} value */
function setPaused(value) {
  paused = value;
  byId('pause').textContent = paused ? 'Resume' : 'Pause';
  draw();
}

export function pauseIfIdle() {
  if (Date.now() - touched > IDLE_MILLISECONDS) setPaused(true);
}

for (const event of ['pointerdown', 'keydown']) addEventListener(event, () => (touched = Date.now()));
byId('pause').addEventListener('click', () => setPaused(!paused));
setInterval(draw, 250);
