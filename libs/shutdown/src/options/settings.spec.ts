import { resolve } from 'node:path';
import { resolveSettings } from './settings';

const KUBERNETES = { KUBERNETES_SERVICE_HOST: 'set' };

it.each([
  [{}, {}, { graceMs: 25_000, delayMs: 0, forceExitMarginMs: 2_000, exemptPaths: [] }],
  [{}, KUBERNETES, { delayMs: 5_000 }],
  [{ graceMs: 4_000 }, KUBERNETES, { delayMs: 2_000 }],
  [{ phases: { jobs: { timeoutMs: 24_000 } } }, KUBERNETES, { delayMs: 500 }],
  [{ delayMs: 0 }, KUBERNETES, { delayMs: 0 }],
  [
    { graceMs: 9_000, delayMs: 1 },
    { SHUTDOWN_GRACE_MS: ' 30000\r', SHUTDOWN_DELAY_MS: '0' },
    { graceMs: 30_000, delayMs: 0 },
  ],
  [
    { graceMs: 9_000 },
    { SHUTDOWN_GRACE_MS: '', SHUTDOWN_DELAY_MS: ' ' },
    { graceMs: 9_000, delayMs: 0 },
  ],
  [{}, { SHUTDOWN_GRACE_MS: 'infinity' }, { graceMs: Infinity }],
  [{ graceMs: '40000', delayMs: undefined }, {}, { graceMs: 40_000 }],
  [
    { readinessPath: ' readyz/ ', exemptPaths: ['livez', '/'] },
    {},
    { readinessPath: '/readyz', exemptPaths: ['/livez', '/'] },
  ],
  [
    { reportFile: 'a.json' },
    { SHUTDOWN_REPORT_FILE: ' b.json ' },
    { reportFile: resolve('b.json') },
  ],
  [{ probes: { port: ' 9000 ', host: '' } }, {}, { probes: { port: 9_000, host: undefined } }],
])('reads %j with %j', (options, env, expected) => {
  expect(resolveSettings(options, env)).toMatchObject(expected);
});

it.each([
  [{ grace: 1 }, 'unknown option "grace". Did you mean "graceMs"?'],
  [{ probes: 9_000 }, 'probes cannot be 9000. Give an object, like { port: 9000 }'],
  [{ probes: {} }, 'probes.port cannot be undefined'],
  [{ probes: { port: ':9000' } }, "probes.port cannot be ':9000'"],
  [{ probes: { port: 70_000 } }, 'a whole number from 1 to 65535'],
  [{ timeout: 1 }, 'unknown option "timeout". Use one of: graceMs, delayMs'],
  [{ phases: { Jobs: {} } }, 'unknown phase "Jobs". Did you mean "jobs"?'],
  [{ phases: { jobs: 5_000 } }, 'in phases.jobs: expected an object of options, but got 5000'],
  [{ phases: { jobs: { timeout: 1 } } }, 'Did you mean "timeoutMs"?'],
  [{ phases: { jobs: { timeoutMs: 0 } } }, 'phases.jobs.timeoutMs (0) leaves no time'],
  [{ graceMs: -1 }, 'graceMs (-1) is not a time in milliseconds'],
  [{ graceMs: 30 }, 'For 30 seconds, write 30000'],
  [{ delayMs: NaN }, 'delayMs (NaN) is not a time'],
  [{ delayMs: null }, 'delayMs (null) is not a time'],
  [{ delayMs: Infinity }, 'delayMs cannot be Infinity'],
  [{ forceExitMarginMs: '2s' }, 'Write 2000.'],
  [
    { delayMs: 30_000 },
    'ShutdownModule: delayMs (30000) leaves no time to drain within graceMs (25000). Lower delayMs or raise graceMs.',
  ],
  [
    { delayMs: 5_000, phases: { jobs: { timeoutMs: 20_000 } } },
    'delayMs (5000) + phases.jobs.timeoutMs (20000) leaves no time',
  ],
  [{ exemptPaths: '/livez' }, "Give a list, like ['/livez']"],
  [{ exemptPaths: ['/health/*'] }, 'Give an exact path'],
  [{ readinessPath: 'http://localhost/readyz' }, 'Give an exact path'],
  [{ shutdownOnUncaught: 'false' }, 'Give true, false or a function'],
  [{ onReport: true }, 'Give a function'],
  [{ pidFile: 5 }, 'pidFile (5) is not text'],
  [undefined, 'expected an object of options'],
])('refuses %j', (options, message) => {
  expect(() => resolveSettings(options, {})).toThrow(message);
});

it.each([
  ['30s', 'Write 30000.'],
  ['30 seconds', 'Write 30000.'],
  ['1.5m', 'Write 90000.'],
  ['2min', 'Write 120000.'],
  ['30000ms', 'Write 30000.'],
  ['30000 milliseconds', 'Write 30000.'],
  ['30_000', 'Write 30000.'],
  ['30,000', 'Write 30000.'],
  ['"30000"', 'Write 30000.'],
  ['30', 'For 30 seconds, write 30000.'],
  ['0', 'For no limit, write Infinity.'],
  ['30.000', 'Give a number of milliseconds'],
  ['2days', 'Give a number of milliseconds'],
  ['-5000', 'Give a number of milliseconds'],
  ['3e4', 'Give a number of milliseconds'],
])('refuses SHUTDOWN_GRACE_MS=%s by name', (value, fix) => {
  const read = () => resolveSettings({}, { SHUTDOWN_GRACE_MS: value });
  expect(read).toThrow('SHUTDOWN_GRACE_MS');
  expect(read).toThrow(fix);
});
