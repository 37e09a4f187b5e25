import type { ResumableJob, StopReason } from '../../../kit/src/contract/job-store.js';
import { log } from '../../../kit/src/log.js';
import { parseCheckpoint, type Checkpoint } from './checkpoint.js';

/** One run of a resumable job: its checkpoint, and the two ways in which it stops early. */
export class Resumption {
  readonly name: string;
  readonly stopSignal: AbortSignal | undefined;
  private stopped?: StopReason;

  constructor(private readonly job: ResumableJob) {
    this.name = job.name;
    this.stopSignal = job.stopSignal;
  }

  /** Whether to start nothing new. */
  get mustStop(): boolean {
    return this.stopped !== undefined || this.stopSignal?.aborted === true;
  }

  /** A checkpoint that this release or this call cannot use counts as none: nothing is skipped. */
  async load<K extends Checkpoint['kind']>(
    kind: K,
  ): Promise<(Checkpoint & { kind: K }) | undefined> {
    const json = await this.job.store.load();
    if (json === undefined) return undefined;
    const saved = parseCheckpoint(json);
    if (saved?.kind === kind) return saved as Checkpoint & { kind: K };
    log.warn(
      `${this.name} has a checkpoint that is damaged, or of another version or kind, so it starts over`,
    );
    return undefined;
  }

  /** Throws if the lock is lost. */
  async save(checkpoint: Checkpoint): Promise<void> {
    if (this.stopped === 'lock lost' || !(await this.job.store.save(JSON.stringify(checkpoint)))) {
      this.stop('lock lost');
    }
  }

  interrupt(): never {
    this.stop(this.stopped ?? 'interrupted');
  }

  /**
   * Runs the job's work. Once the run has stopped early, it throws whatever the work made of
   * that, so a `catch` inside the work cannot turn it into a result.
   */
  async guard<T>(work: () => Promise<T>): Promise<T> {
    try {
      const result = await work();
      if (!this.stopped) return result;
    } catch (error) {
      if (!this.stopped) throw error;
    }
    if (this.stopped === 'interrupted') await this.job.requeue();
    this.interrupt();
  }

  private stop(why: StopReason): never {
    if (why === 'lock lost' && this.stopped !== why) {
      log.warn(`${this.name} lost its lock, so this worker stops and leaves it to its new owner`);
    }
    this.stopped = why;
    throw this.job.stop(why);
  }
}
