import type { Clock } from './clock';
import { Entry, Ledger, type WorkGroup } from './ledger';

const nextTurn = () => new Promise<void>(setImmediate);
const newLedger = () => new Ledger({ nextTurn } as Clock);

function begin(group: WorkGroup, name: string) {
  const entry = new (class extends Entry {
    name = name;
  })();
  group.add(entry);
  return (hasFailed?: boolean) => group.end(entry, hasFailed);
}

/** Runs the stages one after another, each in its group, for a few turns each. */
async function chain(stages: Iterable<[WorkGroup, string]>, done: string[] = []) {
  for (const [group, name] of stages) {
    const end = begin(group, name);
    for (let turn = 0; turn < 3; turn++) await nextTurn();
    done.push(name);
    end();
  }
}

describe('the ledger', () => {
  it('waits for work that running work starts, whatever its kind', async () => {
    const ledger = newLedger();
    const [jobs, events, commands] = [ledger.addGroup(), ledger.addGroup(), ledger.addGroup()];
    const done = [];
    void chain(
      [
        [jobs, 'job'],
        [events, 'event'],
        [commands, 'command'],
      ],
      done,
    );
    expect(await ledger.settle(ledger.groups)).toEqual([]);
    expect(done).toEqual(['job', 'event', 'command']);
  });

  it('is not held by a poller, names it, and can leave it out of later waits', async () => {
    const ledger = newLedger();
    const group = ledger.addGroup();
    const polls = [];
    const polling = chain(
      Array.from({ length: 100 }, () => [group, 'poll']),
      polls,
    );
    ledger.markNeverIdle(await ledger.settle([group]));
    expect(polls.length).toBeLessThan(6);

    const endMail = begin(group, 'mail');
    expect(ledger.pending([group])).toEqual(['mail']);
    const settled = ledger.settle([group]);
    endMail();
    await settled;
    expect(polls.length).toBeLessThan(8);
    expect(ledger.unreported()).toEqual(['poll']);
    await polling;
  });

  it('counts a failure as cut short only after the deadline, and a success never', () => {
    const ledger = newLedger();
    const group = ledger.addGroup();
    const [early, late, done] = ['early', 'late', 'done'].map((name) => begin(group, name));
    early(true);
    group.isPastDeadline = true;
    late(true);
    done();
    expect(ledger.pending([group])).toEqual(['late']);
  });

  it('does not wait again for work that has overrun, but knows that it runs', async () => {
    const ledger = newLedger();
    const group = ledger.addGroup();
    const end = begin(group, 'stuck');
    group.abandon();
    await ledger.settle([group]);
    expect([group.overrun.size, ledger.unreported()]).toEqual([1, []]);
    end();
    expect(group.overrun.size).toBe(0);
  });
});
