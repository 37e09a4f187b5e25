// @ts-check
// The rules, checked from outside against PostgreSQL, Redis and what the clients got.
import { TIMING } from './restart.js';

/** For the signal's way in and the process's way out, on a machine that runs several apps at once. */
const SLACK_MS = 750;

/**
 * @typedef {object} Stored
 * @property {string[]} rows One for each time that an item was done.
 * @property {{ id: string, state: string }[]} jobs Every plain job that was added, or whose order was answered.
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
export function losses({ faults }, { began, failed, answered, report }, { rows, jobs, long }) {
  const excused = faults.some((one) => one.startsWith('PostgreSQL')) ? failed : [];
  // What nothing awaits may be left, if the report says that something was.
  const mayBeLeft = report?.unfinished ? /^(mail|transaction)/ : /^$/;
  const due = began.filter((item) => !excused.includes(item) && !mayBeLeft.test(item));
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
  const { code, report, durationMs } = life;
  const { rows, jobs, long } = stored;
  const blockedMs = plan.faults.includes('blocked event loop') ? plan.blockMs : 0;
  const limitMs = TIMING.graceMs + TIMING.forceExitMarginMs + blockedMs + SLACK_MS;
  /** @type {(job: { id: string, state: string }) => boolean} */
  const isLost = ({ id, state }) =>
    ['failed', 'unknown'].includes(state) || (state === 'completed' && !rows.includes(id));
  return [
    ...(life.wasSignalled ? [] : ['it ended before its signal']),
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
