import type { Socket } from 'node:net';
import type { Clock } from '../../../kit/src/clock.js';
import { describePending, type ShutdownReport } from '../../../kit/src/contract/report.js';
import { POLL_MS } from '../../../kit/src/wait.js';

/** These end within the turn. */
const FLEETING = ['Immediate', 'CloseReq', 'ShutdownWrap', 'SimpleShutdownWrap'];

/** To find a socket's owner takes a search, so only the first few get one. */
const MAX_NAMED = 20;

type Handle = Partial<Socket> & { fd?: number };

/**
 * Waits, without holding the process, for the promises of other signal listeners until
 * `graceEndsAt`, and then `lingerMs` for the event loop to empty. Resolves to whether it did.
 * `unrefIdleStores` is called throughout that second wait, since a store may be used again.
 */
export async function liveOn(
  clock: Clock,
  {
    listeners,
    graceEndsAt,
    lingerMs,
  }: { listeners: Promise<unknown>; graceEndsAt: number; lingerMs: number },
  unrefIdleStores: () => void,
): Promise<boolean> {
  let rounds = 0;
  let onEmpty!: () => void;
  const empty = new Promise<true>((resolve) => {
    // Other listeners may start a last flush at the first `beforeExit`.
    onEmpty = () => (++rounds === 1 ? void clock.nextTurn() : resolve(true));
  });
  const until = (at: number, ...others: Promise<unknown>[]): Promise<unknown> => {
    let cancel: () => void;
    const timeUp = new Promise<void>((resolve) => (cancel = clock.idly(at - clock.now(), resolve)));
    return Promise.race([empty, timeUp, ...others]).finally(() => cancel());
  };
  process.on('beforeExit', onEmpty);
  await until(graceEndsAt, listeners);
  let cancelPoll: (() => void) | undefined;
  const poll = (): void => {
    unrefIdleStores();
    cancelPoll = clock.idly(POLL_MS, poll);
  };
  if (lingerMs > 0) poll();
  const isEmpty = (await until(Math.min(graceEndsAt, clock.now() + lingerMs))) === true;
  cancelPoll?.();
  process.removeListener('beforeExit', onEmpty);
  return isEmpty;
}

/** What holds the event loop now. Node names only kinds, so the sockets' addresses come from its list of handles. */
export function stillOpen(
  ownerOf: (socket: object) => string | undefined,
): ShutdownReport['stillOpen'] {
  const kinds = process.getActiveResourcesInfo().filter((kind) => !FLEETING.includes(kind));
  const names: string[] = [];
  const take = (...wanted: string[]): boolean => {
    const index = kinds.findIndex((kind) => wanted.includes(kind));
    return index >= 0 && kinds.splice(index, 1).length > 0;
  };
  for (const handle of (
    process as unknown as { _getActiveHandles(): Handle[] }
  )._getActiveHandles()) {
    const isOwn = [0, 1, 2].includes(handle.fd ?? -1) || handle.constructor.name === 'Pipe';
    if (isOwn) take('PipeWrap', 'TTYWrap');
    else if (handle.destroyed || handle.writableEnded) take('TCPSocketWrap');
    else if (handle.remotePort && take('TCPSocketWrap')) {
      const owner = names.length < MAX_NAMED ? ownerOf(handle) : undefined;
      names.push(`${handle.remoteAddress}:${handle.remotePort}${owner ? ` of ${owner}` : ''}`);
    }
  }
  const counts = new Map<string, number>();
  for (const name of [...names, ...kinds]) counts.set(name, (counts.get(name) ?? 0) + 1);
  const listed = describePending(
    [...counts].map(([name, count]) =>
      count > 1 || !names.includes(name) ? `${name} (${count})` : name,
    ),
  );
  return listed && { count: names.length + kinds.length, items: listed.items };
}
