import { describeError } from './report';

it.each([
  [new TypeError('plain'), 'TypeError', 'plain'],
  [
    new Error('no route to redis://:p@ss@cache:6379/0'),
    'Error',
    'no route to redis://***@cache:6379/0',
  ],
  [
    new Error('GET https://a.test/v1?key=1&b=2 failed'),
    'Error',
    'GET https://a.test/v1?*** failed',
  ],
  [new Error('host=db password=hunter2 port=1'), 'Error', 'host=db password *** port=1'],
  [new Error('sent Bearer abc.def'), 'Error', 'sent Bearer ***'],
  [new Error('x'.repeat(9_000)), 'Error', 'x'.repeat(500)],
  ['text', 'Error', 'text'],
  [undefined, 'Error', 'undefined'],
  [{ card: '4111' }, 'Error', 'A non-error was thrown'],
])('describes thrown value %# without its secrets', (thrown, name, message) => {
  expect(describeError(thrown)).toEqual({ name, message });
});
