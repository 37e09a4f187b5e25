// The judge must catch each of these. A twin test whose judge cannot fail proves nothing.
import { judge, type Outcome } from './judge';
import type { Plan } from './plan';

const PLAN: Plan = {
  pieces: [{ starter: 'request', shape: 'async method', length: 'brief', need: 'a reply' }],
  traits: [],
  surroundings: [],
};
const ALL = ['hello: answer', 'piece0: result', 'piece0: answer'];
const exit = { code: 0, signal: null, durationMs: 200 };
const GOOD: Outcome = { delivered: ALL, broken: [], exit, hasClosed: true };

it('passes twins that did the same', () => expect(judge(PLAN, GOOD, GOOD)).toEqual([]));

it.each<[string, Partial<Outcome>]>([
  ['lost piece0: answer', { delivered: ALL.slice(0, -1) }],
  ['repeated piece0: result', { delivered: [...ALL, 'piece0: result'] }],
  ['it died of SIGABRT', { exit: { ...exit, code: null, signal: 'SIGABRT' } }],
  ['it exited 1', { exit: { ...exit, code: 1 } }],
  ['it never exited', { exit: undefined }],
  ['it exited 6000 ms later, for nothing', { exit: { ...exit, durationMs: 6_200 } }],
])('catches: %s', (fault, ours) =>
  expect(judge(PLAN, GOOD, { ...GOOD, ...ours })).toEqual([fault]),
);

it('catches a hang after app.close(), unless stock Nest hangs too', () => {
  const [plan, hung] = [
    { ...PLAN, surroundings: ['app.close()'] } as Plan,
    { ...GOOD, exit: undefined },
  ];
  expect([judge(plan, GOOD, hung), judge(plan, hung, hung)]).toEqual([['it never exited'], []]);
});

it('fails when stock Nest has not delivered what it should have', () =>
  expect(judge(PLAN, { ...GOOD, delivered: ALL.slice(0, -1) }, GOOD)).toEqual([
    'stock Nest did not deliver piece0: answer',
  ]));
