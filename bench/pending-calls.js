// @ts-check
// A provider that keeps many calls of one kind pending across the signal, and prints the CPU time that they cost.
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject } from '@nestjs/common';
import { decorate } from './catalogue.js';

export const KINDS = /** @type {const} */ (['plain', 'decorated', 'tracked', 'given to track()']);
/** The calls begin over this long, stay for as long, and end over as long after the signal. */
const STAGE_MS = 1_000;
const BATCHES = 50;

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}

/**
 * @param {{ kind: (typeof KINDS)[number], count: number }} config
 * @param {typeof import('nestjs-drain')} drain
 */
export function pendingCalls({ kind, count }, { ShutdownService, Tracked }) {
  /** @type {((value?: unknown) => void)[]} */
  const ends = [];
  const pending = () => new Promise((end) => ends.push(end));

  /** @param {() => unknown} act */
  async function inBatches(act) {
    for (let batch = 0; batch < BATCHES; batch++) {
      for (let call = 0; call < count / BATCHES; call++) act();
      await sleep(STAGE_MS / BATCHES);
    }
  }

  class Calls {
    /** @param {import('nestjs-drain').ShutdownService} shutdown */
    constructor(shutdown) {
      const begin = () =>
        kind === 'given to track()' ? shutdown.track('call', pending()) : this[kind]();
      process.once('SIGURG', async () => {
        const startedAt = cpuMs();
        await inBatches(begin);
        await sleep(STAGE_MS);
        console.log(`running took ${cpuMs() - startedAt}`);
      });
      shutdown.stopSignal.addEventListener('abort', () => {
        const signalledAt = cpuMs();
        // The oldest ends first.
        ends.reverse();
        void inBatches(() => ends.pop()?.());
        process.on('exit', () =>
          console.log(`the drain took ${cpuMs() - signalledAt} and left ${ends.length}`),
        );
      });
    }

    async plain() {
      await pending();
    }

    async decorated() {
      await pending();
    }

    async tracked() {
      await pending();
    }
  }
  decorate(Calls.prototype, 'decorated');
  const tracked = Object.getOwnPropertyDescriptor(Calls.prototype, 'tracked') ?? {};
  Tracked()(Calls.prototype, 'tracked', tracked);
  Inject(ShutdownService)(Calls, undefined, 0);
  return Calls;
}
