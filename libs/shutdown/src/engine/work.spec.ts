import fc from 'fast-check';
import { namesOf, WorkGroup } from './work';

function pendingPromise() {
  let settle: (isOk: boolean) => void;
  const promise = new Promise((resolve, reject) => {
    settle = (isOk) => (isOk ? resolve('value') : reject('error'));
  });
  return { promise, settle };
}

describe('a promise that a group tracks', () => {
  const step = fc.oneof(
    fc.constant('start'),
    fc.constant('look'),
    fc.record({ settles: fc.nat(), isOk: fc.boolean() }),
  );

  it('is held for as long as it is pending, whenever someone looks, and passes its result on', () =>
    fc.assert(
      fc.asyncProperty(fc.array(step, { maxLength: 40, size: 'max' }), async (steps) => {
        const group = new WorkGroup();
        const running = [];
        for (const [index, one] of [...steps, 'look'].entries()) {
          if (one === 'start') {
            const { promise, settle } = pendingPromise();
            const name = `call ${index}`;
            running.push({ name, settle, derived: group.trackNewPromise({ name }, promise) });
          } else if (one === 'look') {
            expect(namesOf(group.entries).sort()).toEqual(running.map(({ name }) => name).sort());
          } else if (running.length > 0) {
            const [{ settle, derived }] = running.splice(one.settles % running.length, 1);
            settle(one.isOk);
            if (one.isOk) await expect(derived).resolves.toBe('value');
            else await expect(derived).rejects.toBe('error');
          }
        }
      }),
      { seed: 20_261_230 },
    ));

  it('takes no entry if it settles before anyone looks', async () => {
    const group = new WorkGroup();
    const entry = jest.spyOn(group, 'begin');
    await group.trackNewPromise({ name: 'quick' }, Promise.resolve());
    expect(group.entries.size).toBe(0);
    expect(entry).not.toHaveBeenCalled();
  });

  it('counts as an arrival while the group is open, however quick it is', async () => {
    const group = new WorkGroup();
    group.acceptsNewWork = true;
    await group.trackNewPromise({ name: 'quick' }, Promise.resolve());
    expect(group.arrivals).toBe(1);
  });

  it('counts as failed if it rejects after the deadline, although nobody has looked', async () => {
    const group = new WorkGroup();
    const fail = async ({ settle, derived }) => {
      settle(false);
      await expect(derived).rejects.toBe('error');
    };
    const start = (name: string) => {
      const { promise, settle } = pendingPromise();
      return { settle, derived: group.trackNewPromise({ name }, promise) };
    };
    const before = start('began before');
    group.giveUp();
    await fail(before);
    await fail(start('began after'));
    expect(namesOf(group.failed)).toEqual(['began before', 'began after']);
  });
});
