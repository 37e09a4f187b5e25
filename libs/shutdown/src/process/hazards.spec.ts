import { resolveSettings } from '../options/settings';
import { exitingListener, shortWindow } from './hazards';

/** The check reads a listener's source, which the test's compiler would rewrite. */
const listener = (source: string) => new Function(`return ${source}`)();

it.each([
  ['() => sdk.shutdown().finally(() => process.exit(0))', true],
  ['() => server.close(() => process.exit())', true],
  ["() => gracefulShutdown('SIGTERM')", true],
  ['(signal) => process.kill(process.pid, signal)', false],
  ["() => process.kill(process.pid, 'SIGKILL')", true],
  ['function exit() {}.bind(null)', true],
  ['() => sdk.shutdown()', false],
  ['function shutdown() { pool.end(); }', false],
  ["() => console.log('stopping')", false],
  ['async () => { await app.close(); process.exit(0); }', false],
  [
    '(signal) => process.listeners(signal).length === 1 && process.kill(process.pid, signal)',
    false,
  ],
  ["(signal) => { if (signal === 'SIGINT') process.exit(130); browser.close(); }", false],
])('the listener %s may end a drain: %s', (source, mayExit) => {
  expect(exitingListener([listener(source)]) !== undefined).toBe(mayExit);
});

it.each([
  [{ K_SERVICE: 'api' }, {}, /^$/],
  [
    { K_SERVICE: 'api' },
    { graceMs: 25_000 },
    /Cloud Run .* 10000 ms .* 26000 ms .* Set graceMs to 8500/,
  ],
  [{ CLOUD_RUN_WORKER_POOL: 'jobs' }, {}, /^$/],
  [{ CLOUD_RUN_WORKER_POOL: 'jobs' }, { graceMs: 25_000 }, /Cloud Run .* 10000 ms/],
  [{ RAILWAY_DEPLOYMENT_ID: 'one' }, {}, /Railway .* 0 ms .*DRAINING_SECONDS to 28/],
  [{ RAILWAY_DEPLOYMENT_ID: 'one', RAILWAY_DEPLOYMENT_DRAINING_SECONDS: '30' }, {}, /^$/],
  [{ CLOUD_RUN_JOB: 'import' }, { graceMs: Infinity }, /Cloud Run .* any time/],
  [{ pm_id: '0' }, {}, /pm2 .* 1600 ms .* Set kill_timeout to 28000/],
  [{ pm_id: '0', kill_timeout: '5000' }, {}, /pm2 .* 5000 ms/],
  [{ K_SERVICE: 'api' }, { graceMs: 8_500, forceExitMarginMs: 1_000 }, /^$/],
  [{ K_SERVICE: 'api', KUBERNETES_SERVICE_HOST: 'set' }, {}, /^$/],
  [{ pm_id: '0', kill_timeout: '28000' }, {}, /^$/],
  [{}, { graceMs: Infinity }, /^$/],
])('the window of %j with %j', (env, options, warning) => {
  expect(shortWindow(resolveSettings(options, env), env) ?? '').toMatch(warning);
});
