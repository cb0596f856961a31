// Calls the API. Its OpenAPI document has the columns of each answer.

/** @typedef {Record<string, string | number | string[] | null | undefined>} Params */
/** @typedef {Record<string, any>} Row */
/** @typedef {Row & {as_of: string, more: boolean, rows: Row[]}} Answer */

export class Problem extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** Leaves out what is empty. @param {Params} params */
export function queryString(params) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values].flat()) if (value) query.append(name, String(value));
  }
  return query.size ? `?${query}` : '';
}

let timeLimitSeconds = 30;

/** @param {number} seconds how long the server lets an answer take */
export function setTimeLimit(seconds) {
  timeLimitSeconds = seconds;
}

/**
 * @param {string} path
 * @param {Params} params
 * @param {AbortSignal} [signal]
 */
async function call(path, params, signal) {
  // A page's address may hold the token, which fetch refuses; location leaves it out.
  const address = new URL(`api/v1/${path}${queryString(params)}`, location.origin + location.pathname);
  // A server that hangs keeps no limit. A request may also wait, in the browser, for another to end.
  const limit = AbortSignal.timeout(Math.max(1, timeLimitSeconds) * 2000);
  const response = await fetch(address, { signal: signal ? AbortSignal.any([signal, limit]) : limit }).catch(
    () => {
      throw new Problem('unreachable', 'The server does not answer. Is tallyline serve still running?');
    },
  );
  if (response.ok) return response;
  const problem = await response
    .json()
    .catch(() => ({ code: 'failed', error: `The server answered ${response.status}.` }));
  throw new Problem(problem.code, problem.error);
}

/**
 * @param {string} path
 * @param {Params} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export const get = async (path, params, signal) => (await call(path, params, signal)).json();

/**
 * @param {Response} response
 * @returns {string} the name that the server gives a file
 */
function fileName(response) {
  const disposition = response.headers.get('Content-Disposition') ?? '';
  return decodeURIComponent(disposition.match(/filename(?:\*=utf-8''|="?)([^"]+)/)?.[1] ?? 'tallyline.csv');
}

/**
 * Saves all rows as a file, or throws why not.
 * @param {string} path
 * @param {Params} params
 */
export async function download(path, params) {
  const response = await call(path, { ...params, format: 'excel' });
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await response.blob());
  link.download = fileName(response);
  link.click();
  URL.revokeObjectURL(link.href);
}
