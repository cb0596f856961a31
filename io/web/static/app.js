// Draws the page that the address names, and keeps it fresh.
import { get, setTimeLimit } from './api.js';
import { finishDownload, whenReleased } from './clicks.js';
import { byId, el, present, update } from './dom.js';
import { showFilters } from './filters.js';
import { answered, asked, heldBy, pauseIfIdle, unanswered } from './freshness.js';
import { arrears } from './pages/arrears.js';
import { divergence } from './pages/divergence.js';
import { overview } from './pages/overview.js';
import { quotas } from './pages/quotas.js';
import { records } from './pages/records.js';
import { rejects } from './pages/rejects.js';
import { statements } from './pages/statements.js';
import { top } from './pages/top.js';
import { usage } from './pages/usage.js';
import { linkTo, route } from './route.js';
import { toSecond } from './time.js';
import { banner, empty } from './widgets.js';

/**
 * @typedef {object} View
 * @property {import('./route.js').Filters} filters
 * @property {import('./api.js').Row[]} meters
 * @property {string} zone the billing time zone
 * @property {number} window its length, in seconds
 * @property {number} lateness in seconds
 * @property {(path: string, params?: import('./api.js').Params) => Promise<import('./api.js').Answer>} get
 */

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {string} lead
 * @property {(view: View) => import('./dom.js').Child[]} [filters]
 * @property {(view: View) => Promise<import('./dom.js').Child[]>} draw
 */

/** @type {Record<string, Record<string, Page>>} */
const sections = {
  '': { '': overview },
  Metering: { usage, top, quotas },
  Assurance: { divergence, records, rejects },
  Billing: { statements, arrears },
};
const pages = new Map(Object.values(sections).flatMap(Object.entries));

/** @type {Page} */
const missing = { title: 'No such page', lead: 'Choose one from the menu.', draw: async () => [] };

/** @type {import('./api.js').Answer | undefined} */
let site;
let loading = new AbortController(),
  timer = 0;
/** @type {string | undefined} the address whose numbers are on show */
let shown;

/** @param {string} current */
function drawMenu(current) {
  byId('nav').replaceChildren(
    ...present(
      Object.entries(sections).flatMap(([heading, members]) => [
        heading && el('span', {}, heading),
        ...Object.entries(members).map(([name, page]) =>
          el('a', { href: linkTo(name), 'aria-current': name === current && 'page' }, page.title),
        ),
      ]),
    ),
  );
}

/**
 * Numbers stay through a failed refresh, but never under another address's filters.
 * @param {import('./api.js').Problem} problem
 */
function drawProblem(problem) {
  const stale = shown === location.hash && problem.code !== 'no_warehouse';
  unanswered(stale);
  if (stale)
    return update(byId('trouble'), [banner('warn', 'These numbers are not up to date', problem.message)]);
  shown = undefined;
  update(byId('trouble'), []);
  update(byId('content'), [
    problem.code === 'no_warehouse'
      ? el(
          'section',
          { class: 'card' },
          empty(
            'There is no warehouse yet',
            `A backfill or a stream makes one at ${site?.warehouse}, and this page then fills by itself.`,
            'tallyline backfill --input FILE',
          ),
        )
      : banner('bad', 'This cannot be shown', problem.message),
  ]);
}

/** @param {import('./api.js').Answer} answer of meters */
const configOf = answer => JSON.stringify({ ...answer, as_of: null });

/**
 * Asks for the config each time, since the server may have been started again with another.
 * @param {AbortSignal} signal
 */
async function loadSite(signal) {
  const fresh = await get('meters', {}, signal);
  if (!site || configOf(fresh) !== configOf(site)) shown = byId('filters').dataset.address = undefined;
  site = fresh;
  setTimeLimit(site.timeout_seconds);
  byId('warehouse').textContent = site.warehouse;
  return site;
}

/**
 * @param {import('./api.js').Answer} site
 * @param {string} address
 * @param {View['get']} get
 * @returns {View}
 */
const viewOf = (site, address, get) => ({
  filters: route(address).filters,
  meters: site.rows,
  zone: site.timezone,
  window: site.window_seconds,
  lateness: site.lateness_seconds,
  get,
});

/** @param {Page} page @param {View} view @param {string} address */
function drawFilters(page, view, address) {
  if (byId('filters').dataset.address !== address) showFilters(byId('filters'), page.filters?.(view) ?? []);
  byId('filters').dataset.address = address;
}

const refreshMilliseconds = () => 1000 * (site?.refresh_seconds ?? 5);

/** @param {string} address @param {AbortSignal} signal */
async function drawPage(address, signal) {
  const page = pages.get(route(address).page) ?? missing;
  /** @type {string[]} */
  const times = [];
  /** @type {View['get']} */
  const getTimed = async (path, params = {}) => {
    const answer = await get(path, params, signal);
    times.push(answer.as_of);
    return answer;
  };
  await whenReleased();
  signal.throwIfAborted();
  // The controls do not wait for the server, or they would change under someone's typing.
  if (site) drawFilters(page, viewOf(site, address, getTimed), address);
  const view = viewOf(await loadSite(signal), address, getTimed);
  drawFilters(page, view, address);
  const content = await page.draw(view);
  await whenReleased();
  signal.throwIfAborted();
  update(byId('trouble'), []);
  update(byId('content'), content);
  shown = address;
  answered(`${toSecond(times.sort()[0] ?? Date.now(), view.zone)} ${view.zone}`, refreshMilliseconds());
}

async function load() {
  clearTimeout(timer);
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const address = location.hash;
  asked();
  try {
    await drawPage(address, signal);
  } catch (problem) {
    if (signal.aborted) return;
    drawProblem(/** @type {import('./api.js').Problem} */ (problem));
  }
  byId('content').ariaBusy = 'false';
  byId('content').dataset.address = address;
  finishDownload(address);
  timer = setTimeout(refresh, refreshMilliseconds());
}

function refresh() {
  if (site?.billed) pauseIfIdle();
  if (heldBy()) timer = setTimeout(refresh, 500);
  else load();
}

function navigate() {
  const { page: name } = route(),
    page = pages.get(name) ?? missing;
  if (byId('title').textContent !== page.title) {
    for (const id of ['filters', 'trouble', 'content']) byId(id).replaceChildren();
    shown = byId('filters').dataset.address = undefined;
    scrollTo(0, 0);
  }
  document.title = `${page.title} · Tallyline`;
  byId('title').textContent = page.title;
  byId('lead').textContent = page.lead;
  byId('content').ariaBusy = 'true';
  drawMenu(name);
  load();
}

addEventListener('hashchange', navigate);
navigate();
