import { createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect, createServer } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { log } from '../../../kit/src/log.js';
import { systemClock as clock } from '../../../kit/src/system-clock.js';
import { POLL_MS, sleep } from '../../../kit/src/wait.js';
import { prepareFile } from './prepare-file.js';

/** O_EXLOCK on macOS and the BSDs, which Node does not name. */
const OPEN_WITH_LOCK = 0x20;
const HOLDER_ANSWER_MS = 5_000;

type Unlock = () => void;

/**
 * Takes the pid file, or throws with the holder's pid. Returns a function that releases it.
 *
 * The file only informs: it holds the pid and a newline. What excludes a second instance is a
 * lock that the kernel drops when its holder dies, so a stale file or a reused pid means nothing.
 */
export async function takePidFile(path: string): Promise<() => void> {
  prepareFile('pidFile', path);
  const realPath = join(fs.realpathSync(dirname(path)), basename(path));
  const hasSocketNames = process.platform === 'linux' || process.platform === 'win32';
  const unlock = hasSocketNames ? await lockBySocket(realPath) : lockByFile(realPath);
  if (!unlock) {
    const holder = holderOf(path);
    throw new Error(
      `ShutdownModule: pidFile ${path} is held by a running instance (pid ${holder || 'unknown'}). ` +
        'Stop that instance, or give this one another pidFile.',
    );
  }
  fs.writeFileSync(path, `${process.pid}\n`);
  return () => {
    try {
      // In watch mode, the next process has taken the file by now.
      if (holderOf(path) !== process.pid) return;
      // Emptied first, since a file can be writable in a folder that is not.
      fs.truncateSync(path);
      fs.rmSync(path);
    } catch (error) {
      log.warn(`pidFile stays, which blocks no later start: ${(error as Error).message}`);
    } finally {
      unlock();
    }
  };
}

function holderOf(path: string): number {
  return fs.existsSync(path) ? Number.parseInt(fs.readFileSync(path, 'utf8')) : NaN;
}

/** Every release must derive the same name. It is padded because Node versions differ in that. */
function socketName(path: string): string {
  const name = `nestjs-drain-${createHash('sha256').update(path).digest('hex')}`;
  return process.platform === 'linux' ? `\0${name}`.padEnd(108, '-') : `\\\\.\\pipe\\${name}`;
}

async function lockBySocket(path: string): Promise<Unlock | undefined> {
  const name = socketName(path);
  const server = createServer((socket) => socket.destroy()).unref();
  const endsAt = clock.now() + HOLDER_ANSWER_MS;
  do {
    try {
      await once(server.listen({ path: name, exclusive: true }), 'listening');
      return () => server.close();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
    if (await reachesHolder(name)) break;
    // The holder has just died, or it has taken the name and does not listen yet.
    await sleep(clock, POLL_MS);
  } while (clock.now() < endsAt);
  return undefined;
}

/** The holder hangs up only after it has written its pid. One whose event loop is blocked never does. */
function reachesHolder(name: string): Promise<boolean> {
  const probe = connect(name).resume();
  probe.setTimeout(HOLDER_ANSWER_MS, () => probe.destroy());
  return once(probe, 'close').then(
    () => true,
    () => false,
  );
}

function lockByFile(path: string): Unlock | undefined {
  const { O_CREAT, O_NONBLOCK } = fs.constants;
  try {
    const descriptor = fs.openSync(`${path}.lock`, O_CREAT | O_NONBLOCK | OPEN_WITH_LOCK);
    return () => fs.closeSync(descriptor);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined;
    throw error;
  }
}
