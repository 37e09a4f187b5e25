import { setTimeout as sleep } from 'node:timers/promises';
import { AppProcess } from '../../../testing/src/app-process.js';
import { launch } from '../../../testing/src/launch.js';
import type { Drill } from './arguments.js';
import type { Observed } from './findings.js';
import { innerPidOf } from './pid-1.js';
import { Traffic } from './traffic.js';

const READY_TIMEOUT_MS = 60_000;
const WARM_UP_MS = 1_000;
/** How long a worker gets to take a job. */
const WORK_TIMEOUT_MS = 3_000;
/** How long after the signal the request that is held open ends. */
const HOLD_MS = 100;
const PROGRESS_EVERY_MS = 2_000;
const CHECK_EVERY_MS = 50;

type Progress = (text: string) => void;

async function waiting<T>(what: string, work: Promise<T>, progress: Progress): Promise<T> {
  const startedAt = performance.now();
  const say = (): void =>
    progress(
      `  still waiting for ${what} (${Math.round((performance.now() - startedAt) / 1_000)} s)`,
    );
  const timer = setInterval(say, PROGRESS_EVERY_MS);
  return work.finally(() => clearInterval(timer));
}

/** Signal 0 only asks whether the process exists. */
function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Under `--pid-1`, the process that was started only holds the namespace. */
function firstProcessOf(app: AppProcess, { isPid1 }: Drill): number | undefined {
  return isPid1 ? app.descendants.list().find((pid) => innerPidOf(pid) === 1) : undefined;
}

/** Throws, with the app's last output, if the app does not start or ends before the signal. */
export async function runDrill(drill: Drill, progress: Progress): Promise<Observed> {
  const { command, urls, ready, signal, lagMs, windowMs } = drill;
  progress('Starting the app');
  const readiness = ready
    ? { ready }
    : { ready: String(urls[0]), isReadyStatus: (status: number) => status < 500 };
  const launching = launch(command, {
    ...readiness,
    readyTimeoutMs: READY_TIMEOUT_MS,
    audit: true,
  });
  const app = await waiting('it to be ready', launching, progress);

  progress(urls.length > 0 ? `Sending ${drill.rate} requests a second` : 'Letting it work');
  const traffic = new Traffic(drill);
  const release = traffic.holdOne();
  await traffic.sendFor(WARM_UP_MS);
  const isIdle = (): boolean => app.apps.length > 0 && !app.apps.some(({ isWorking }) => isWorking);
  for (let ms = 0; urls.length === 0 && isIdle() && ms < WORK_TIMEOUT_MS; ms += CHECK_EVERY_MS)
    await app.waitForExit(CHECK_EVERY_MS);
  if (app.hasEnded) {
    await traffic.finish();
    return app.fail('The app ended before it was signalled');
  }

  const descendants = app.descendants.list();
  const hadChildren = descendants.length > (drill.isPid1 ? 1 : 0);
  // An app knows its process by the id inside its namespace.
  const pid = drill.isPid1 ? 1 : app.pid;
  const runs = (own: number): boolean =>
    drill.isPid1 ? descendants.map(innerPidOf).includes(own) : isAlive(own);
  // Such as a script that ran migrations in an app of its own.
  const over = app.apps.filter((one) => one.report ?? !runs(one.pid)).map(({ id }) => id);
  await traffic.closeGap();
  const signalledAt = performance.now();
  app.signal(signal, firstProcessOf(app, drill));
  progress(`Sent ${signal} to pid ${pid}${lagMs > 0 ? `; traffic goes on for ${lagMs} ms` : ''}`);
  const ending = Promise.all([
    app.waitForExit(windowMs),
    traffic.sendFor(lagMs),
    sleep(HOLD_MS).then(release),
  ]);
  const [inTime] = await waiting('it to exit', ending, progress);
  const exit = inTime ?? (await app.kill());
  await traffic.finish();

  const requests = traffic.sent.map(({ sentAt, endedAt, ...rest }) => ({
    sentAt: sentAt - signalledAt,
    endedAt: endedAt - signalledAt,
    ...rest,
  }));
  const apps = app.apps.filter(({ id }) => !over.includes(id));
  const cut = apps.flatMap(({ audit }) => audit?.cut ?? []);
  const needsControl = urls.length > 0 && cut.some((name) => !drill.allow.includes(name));
  return {
    exit,
    pid,
    wasKilled: !inTime && exit.signal === 'SIGKILL',
    hadChildren,
    requests,
    apps,
    calledWhenIdle: needsControl
      ? await runIdle(drill, exit.durationMs, apps.length, progress)
      : [],
  };
}

/**
 * A poller that is cut looks like a request's work that is cut. So the app runs once more, for as
 * long and with no request at all, not even a probe. Resolves to the methods that were called.
 */
async function runIdle(
  drill: Drill,
  drainMs: number,
  appCount: number,
  progress: Progress,
): Promise<string[]> {
  const { command, signal, windowMs } = drill;
  progress('Some calls were cut. Starting the app again with no traffic, to find its pollers');
  const app = await AppProcess.spawn(command, { audit: true });
  const run = async (): Promise<unknown> => {
    const isBooting = (): boolean => app.apps.filter(({ isBooted }) => isBooted).length < appCount;
    for (let ms = 0; isBooting() && !app.hasEnded && ms < READY_TIMEOUT_MS; ms += CHECK_EVERY_MS)
      await app.waitForExit(CHECK_EVERY_MS);
    await app.waitForExit(2 * WARM_UP_MS + drainMs);
    app.signal(signal, firstProcessOf(app, drill));
    return (await app.waitForExit(windowMs)) ?? app.kill();
  };
  await waiting('that run to end', run(), progress);
  return app.apps.flatMap(({ audit }) => audit?.called ?? []);
}
