import { judge } from './verdict';

const DRILL = {
  signal: 'SIGTERM',
  lagMs: 1_000,
  windowMs: 30_000,
  urls: [new URL('http://localhost')],
  allow: [],
};
const BARE = { pid: 2, wasKilled: false, hadChildren: false, apps: [], calledWhenIdle: [] };
const EXIT = { code: 0, signal: null, durationMs: 10, output: '', survivors: [] };

function kinds(requests: [sentAt: number, outcome: number | string][], exit = {}) {
  const sent = requests.map(([sentAt, outcome]) => ({ sentAt, endedAt: sentAt + 20, outcome }));
  const observed = {
    ...BARE,
    apps: 'report' in exit ? [{ id: 'app', pid: 2, isDraining: true, report: exit.report }] : [],
    exit: { ...EXIT, ...exit },
    requests: sent,
  };
  return judge(DRILL, observed as never).failures.map(({ kind }) => kind);
}

it.each([
  [
    [
      [-500, 200],
      [500, 302],
    ],
    {},
    [],
  ],
  [
    [
      [950, 503],
      [999, 'ECONNREFUSED'],
    ],
    {},
    [],
  ],
  [[[949, 503]], {}, ['late-traffic']],
  [[[990, 500]], {}, ['cut-requests']],
  [[[-10, 'ECONNRESET']], {}, ['cut-requests']],
  [[[990, 'ECONNRESET']], {}, ['late-traffic']],
  [[[990, 'ECONNRESET']], { report: { ok: true, http: {}, phases: [] } }, []],
  [
    [
      [-500, 'GraphQL errors'],
      [500, 'GraphQL errors'],
    ],
    {},
    ['bad-answers'],
  ],
  [
    [
      [-500, 404],
      [500, 404],
    ],
    {},
    ['bad-answers'],
  ],
  [[], { code: null, signal: 'SIGTERM' }, []],
  [[], { code: null, signal: 'SIGABRT' }, ['exit-code']],
  [[], { code: 1 }, ['exit-code']],
  [[], { survivors: [42] }, ['left-behind']],
])('judges requests %j and exit %j', (requests, exit, expected) => {
  expect(kinds(requests as never, exit)).toEqual(expected);
});

it('says that a closed port is harmless behind a proxy that retries', () => {
  const requests = [{ sentAt: 500, endedAt: 501, outcome: 'ECONNREFUSED' }];
  expect(judge(DRILL, { ...BARE, exit: EXIT, requests }).failures).toMatchObject([
    { kind: 'late-traffic', cause: expect.stringContaining('closed port') },
  ]);
});

it.each([
  [-1, true],
  [1, false],
])('says when a pass proves little (last answer at %d ms)', (endedAt, provesLittle) => {
  const requests = [{ sentAt: -20, endedAt, outcome: 200 }];
  const verdict = judge(DRILL, { ...BARE, exit: EXIT, requests });
  expect([verdict.pass, verdict.notes.join().includes('proves little')]).toEqual([
    true,
    provesLittle,
  ]);
  expect(verdict.checked).toEqual(['the answers to 1 request', 'the exit']);
  expect(verdict.notes.at(-1)).toContain('were not checked');
});
