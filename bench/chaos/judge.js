// @ts-check
// The rules, checked from outside against PostgreSQL, Redis and what the clients got.
import { graceOf, isPid1 } from './plan.js';

/** For the signal's way in and the process's way out, on a machine that runs several apps at once. */
const SLACK_MS = 750;
/** The default of `forceExitMarginMs`. */
const MARGIN_MS = 2_000;

/** Work that nothing awaits may be left, if `unfinished` has the entry that names it. */
const NAMED_AS = {
  mail: 'Mailer.send',
  transaction: 'a use of pg Store.pool',
  view: 'a use of pg Views.pool',
};

/**
 * @typedef {object} Stored
 * @property {string[]} rows One for each time that an item was done.
 * @property {{ id: string, state: string }[]} jobs Every plain job that was added, or whose order was answered.
 * @property {string[]} unpaid What the sample still owes for the orders that it has answered.
 * @property {{ state: string, done: string[] }} long The resumable job, and the items that it will not do again.
 */

/** @type {(items: string[], isBad: (item: string) => boolean, text: string) => string[]} */
const each = (items, isBad, text) =>
  [...new Set(items)].filter(isBad).map((item) => `${item} ${text}`);

/**
 * What an exit with code 0 must not have done. Work that failed on a server that was down has told
 * its caller so, and is no loss of the shutdown's.
 *
 * @param {import('./plan.js').Plan} plan
 * @param {import('./restart.js').Life} life
 * @param {Stored} stored
 */
export function losses(plan, life, { rows, jobs, long, unpaid }) {
  const { faults } = plan;
  const { began, failed, answered, errors, report } = life;
  const hasOutage = faults.some((one) => /^(Redis|PostgreSQL)/.test(one));
  const excused = faults.some((one) => one.startsWith('PostgreSQL')) ? failed : [];
  const named = Object.entries(NAMED_AS).filter(([, name]) =>
    report?.unfinished?.items.includes(name),
  );
  // Only a timer knows of a view, so stock Nest too writes it only where it lives on, and has the time.
  const livesOn = isPid1(plan) && faults.length === 0;
  const mayBeLeft = [...named.map(([kind]) => kind), ...(livesOn ? [] : ['view'])];
  const due = began.filter(
    (item) => !excused.includes(item) && !mayBeLeft.some((kind) => item.startsWith(kind)),
  );
  const isRedisDown = faults.some((one) => one.startsWith('Redis'));
  const asked = due.filter((item) =>
    (isRedisDown ? /^(stream|socket)/ : /^(order|stream|socket)/).test(item),
  );
  const unfinished = jobs.filter(({ state }) => state !== 'completed').map(({ id }) => id);
  const items = excused.some((item) => item.startsWith('item'))
    ? []
    : rows.filter((row) => row.startsWith('item'));
  return [
    ...each(due, (item) => !rows.includes(item), 'began and was not done'),
    ...each(rows, (item) => rows.indexOf(item) !== rows.lastIndexOf(item), 'was done twice'),
    ...each(asked, (item) => !answered.includes(item), 'began and was not answered'),
    ...each(
      unfinished,
      (id) => rows.includes(id) && !excused.includes(id),
      'was done and will run again',
    ),
    ...each(items, (item) => !long.done.includes(item), 'was done and will run again'),
    ...(hasOutage ? [] : [...unpaid, ...errors.map((one) => `${one} got an error`)]),
    ...(life.hasServed && life.exports === 0 ? ['the agent exported nothing'] : []),
  ];
}

/**
 * Returns each rule that was broken.
 *
 * @param {import('./plan.js').Plan} plan
 * @param {import('./restart.js').Life} life
 * @param {Stored} stored
 */
export function judge(plan, life, stored) {
  const { code, endedBy, report, durationMs } = life;
  const { rows, jobs, long } = stored;
  const blockedMs = plan.faults.includes('blocked event loop') ? plan.blockMs : 0;
  const limitMs = graceOf(plan) + MARGIN_MS + blockedMs + SLACK_MS;
  /** @type {(job: { id: string, state: string }) => boolean} */
  const isLost = ({ id, state }) =>
    ['failed', 'unknown'].includes(state) || (state === 'completed' && !rows.includes(id));
  return [
    ...(life.wasSignalled ? [] : ['it ended before its signal']),
    ...(endedBy && (life.hadInit || !['SIGTERM', 'SIGINT'].includes(endedBy))
      ? [`it died of ${endedBy}`]
      : []),
    ...(report && !report.ok && plan.faults.length === 0 ? ['it failed with no fault'] : []),
    ...(code === 0 ? losses(plan, life, stored) : []),
    ...jobs.filter(isLost).map(({ id, state }) => `${id} is lost: ${state}`),
    ...(['failed', 'unknown'].includes(long.state)
      ? [`the resumable job is lost: ${long.state}`]
      : []),
    ...each(long.done, (item) => !rows.includes(item), 'is checkpointed and was not done'),
    ...(durationMs > limitMs ? [`it exited after ${Math.round(durationMs)} ms`] : []),
    ...(report && code !== (report.ok ? 0 : 1) ? [`code ${code} with ok: ${report.ok}`] : []),
    ...(life.hadInit && !report ? ['it wrote no report'] : []),
  ];
}
