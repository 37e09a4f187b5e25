import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import type { JournalEntry } from '../../../kit/src/contract/journal.js';
import type { Clock } from '../../../kit/src/clock.js';
import { POLL_MS } from '../../../kit/src/wait.js';

/**
 * Under the drill or the test kit's audit, every process of an app appends what it does to one
 * file. A report alone cannot show a second process, or a drain that was killed.
 */
export class Journal {
  private readonly file = process.env.NESTJS_DRAIN_JOURNAL;
  private readonly id = this.file && randomUUID();

  get isOn(): boolean {
    return Boolean(this.file);
  }

  /** Notes each change of `isWorking`. Returns a function that looks one last time. */
  reportWork(clock: Clock, isWorking: () => boolean): () => void {
    let last: boolean | undefined;
    let cancel: (() => void) | undefined;
    const look = (): void => {
      const now = isWorking();
      if (now !== last) this.note({ isWorking: now });
      last = now;
      cancel = clock.idly(POLL_MS, look);
    };
    look();
    return () => {
      cancel?.();
      this.note({ isWorking: isWorking() });
    };
  }

  note(facts: Omit<JournalEntry, 'id' | 'pid'>): void {
    if (!this.file) return;
    try {
      appendFileSync(this.file, `${JSON.stringify({ id: this.id, pid: process.pid, ...facts })}\n`);
    } catch {
      // Its reader has gone, or the app has changed its user. The drill then says what it lacks.
    }
  }
}
