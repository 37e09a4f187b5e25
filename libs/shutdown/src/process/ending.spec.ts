// The order of the process's last moments. test/endings.spec.ts has the exits of real processes.
import { WorkGroup } from '../engine/work';
import { ending, type Member, type Run } from './ending';

let events: string[];
let members: Member[];
let exit: jest.SpyInstance;

beforeEach(() => {
  events = [];
  members = [];
  exit = jest.spyOn(process, 'exit').mockImplementation();
});
afterEach(() => {
  members.forEach((member) => ending.leave(member));
  exit.mockRestore();
});

function joinApp(name: string, { isOk = true, finished = Promise.resolve() } = {}) {
  const note = (event: string) => async () => void events.push(`${name} ${event}`);
  const run: Partial<Run> = {
    isOk,
    graceEndsAt: Infinity,
    killAt: Infinity,
    signalListeners: new WorkGroup(),
    ownerOf: () => undefined,
    summarize: note('summary'),
    flushLogs: note('logs'),
    requeue: note('requeue'),
  };
  const member: Member = {
    drain(reason) {
      events.push(`${name} drains for ${reason}`);
      return { run: run as Run, finished };
    },
    fault: () => undefined,
    liveOn: () => undefined,
    release: note('release'),
  };
  members.push(member);
  ending.join(member);
}

it('logs the summary before the flush, and requeues last of all', async () => {
  joinApp('app');
  ending.begin({ reason: 'a test', exits: true });
  await ending.done;
  expect(events).toEqual([
    'app drains for a test',
    'app summary',
    'app logs',
    'app requeue',
    'app release',
  ]);
  expect(exit.mock.calls).toEqual([[0]]);
});

it('exits after the slowest app, with the worst code', async () => {
  joinApp('quick', { isOk: false });
  joinApp('slow', {
    finished: new Promise(setImmediate).then(() => void events.push('slow ends')),
  });
  ending.begin({ reason: 'a test', exits: true });
  await ending.done;
  expect(events.indexOf('quick summary')).toBeGreaterThan(events.indexOf('slow ends'));
  expect(exit.mock.calls).toEqual([[1]]);
});

it('drains each app once however often it is told to, and one that joins late too', async () => {
  joinApp('first');
  ending.begin({ reason: 'one cause', exits: true });
  ending.begin({ reason: 'another', exits: true, failed: true });
  joinApp('late');
  await ending.done;
  expect(events.filter((event) => event.includes('drains'))).toEqual([
    'first drains for one cause',
    'late drains for one cause',
  ]);
  expect(exit.mock.calls).toEqual([[1]]);
});

it('leaves the exit to Nest after a signal that does not end the process', async () => {
  joinApp('app');
  ending.begin({ reason: 'SIGUSR2', signal: 'SIGUSR2', exits: false });
  await ending.done;
  expect([events.at(-1), exit.mock.calls]).toEqual(['app release', []]);
});
