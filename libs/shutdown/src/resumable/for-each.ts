import { createHash } from 'node:crypto';
import { types } from 'node:util';
import { log } from '../../../kit/src/log.js';
import type { ListCheckpoint } from './checkpoint.js';
import type { Resumption } from './resumption.js';

export interface ForEachPlan<T> {
  readonly items: readonly T[];
  readonly handler: (item: T) => unknown;
  readonly concurrency: number;
  readonly checkpointEvery: number;
  readonly onSaved: (completed: number) => unknown;
}

/** Plain JSON would show every Map as `{}`, and so take one list for another. */
function revealContent(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return `${value}n`;
  return types.isMap(value) || types.isSet(value) ? [...value] : value;
}

function hashOf(items: readonly unknown[]): string {
  const hash = createHash('sha256');
  for (const item of items) hash.update(`${JSON.stringify(item, revealContent)}\n`);
  return hash.digest('hex');
}

/** Calls the handler for each item not yet done, in lanes that share one position. */
export async function forEachItem<T>(run: Resumption, plan: ForEachPlan<T>): Promise<void> {
  const { items, handler, concurrency, checkpointEvery } = plan;
  const hash = hashOf(items);
  let saved = await run.load('list');
  if (saved && (saved.hash !== hash || saved.next > items.length)) {
    log.warn(`The items of ${run.name} differ from those of its checkpoint, so it starts over`);
    saved = undefined;
  }

  let next = saved?.next ?? 0;
  /** Started at some time and not done, so never larger than the concurrency. */
  const pending = new Set(saved?.pending);
  const toRetry = [...pending];
  const remaining = (): number => items.length - next + pending.size;
  if (saved) log.info(`Resuming ${run.name}: ${remaining()} of ${items.length} items remain`);

  const errors: unknown[] = [];
  let unsaved = 0;
  let saving: Promise<unknown> | undefined;

  function save(): void {
    if (unsaved === 0) return;
    unsaved = 0;
    const completed = items.length - remaining();
    const checkpoint: ListCheckpoint = {
      version: 1,
      kind: 'list',
      hash,
      next,
      pending: [...pending],
    };
    const thisSave: Promise<unknown> = Promise.resolve(saving)
      .then(() => run.save(checkpoint))
      .then(() => plan.onSaved(completed))
      .catch((error: unknown) => errors.push(error))
      .finally(() => saving === thisSave && (saving = undefined));
    saving = thisSave;
  }

  async function lane(): Promise<void> {
    for (;;) {
      // No lane runs ahead of a save, which bounds what a SIGKILL repeats.
      while (saving) await saving;
      if (run.mustStop || errors.length > 0) return;
      const index = toRetry.shift() ?? (next < items.length ? next++ : undefined);
      if (index === undefined) return;

      pending.add(index);
      try {
        await handler(items[index] as T);
      } catch (error) {
        errors.push(error);
        return;
      }
      pending.delete(index);
      if (++unsaved >= checkpointEvery || run.mustStop) save();
    }
  }

  // Saved at once, in case a running item outlasts the shutdown.
  run.stopSignal?.addEventListener('abort', save);
  await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, lane));
  run.stopSignal?.removeEventListener('abort', save);
  save();
  await saving;

  if (errors.length > 0) throw errors[0];
  if (remaining() === 0) return;
  log.info(`Handing back ${run.name}: ${remaining()} of ${items.length} items remain`);
  run.interrupt();
}
