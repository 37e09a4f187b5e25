import { launch } from '../../testing/src/launch.js';
import type { Drill } from './arguments.js';
import { Traffic } from './traffic.js';
import type { Observed } from './verdict.js';

const WARM_UP_MS = 1_000;
const PROGRESS_EVERY_MS = 2_000;

/** Throws, with the app's last output, if the app does not start or ends before the signal. */
export async function runDrill(drill: Drill, progress: (text: string) => void): Promise<Observed> {
  const { command, urls, ready, signal, lagMs, windowMs } = drill;
  const waiting = async <T>(what: string, work: Promise<T>): Promise<T> => {
    const startedAt = performance.now();
    const say = (): void =>
      progress(
        `  still waiting for ${what} (${Math.round((performance.now() - startedAt) / 1_000)} s)`,
      );
    const timer = setInterval(say, PROGRESS_EVERY_MS);
    return work.finally(() => clearInterval(timer));
  };

  progress('Starting the app');
  const readiness = ready
    ? { ready }
    : { ready: urls[0].href, isReadyStatus: (status: number) => status < 500 };
  const app = await waiting(
    'it to be ready',
    launch(command, { ...readiness, readyTimeoutMs: 60_000 }),
  );

  progress(`Sending ${drill.rate} requests a second`);
  const traffic = new Traffic(drill);
  await traffic.sendFor(WARM_UP_MS);
  if (app.hasEnded) {
    await traffic.finish();
    return app.fail('The app ended before it was signalled');
  }

  const hadChildren = app.descendants.list().length > 0;
  const signalledAt = performance.now();
  app.signal(signal);
  progress(
    `Sent ${signal} to pid ${app.pid}${lagMs > 0 ? `; traffic goes on for ${lagMs} ms` : ''}`,
  );
  const [inTime] = await waiting(
    'it to exit',
    Promise.all([app.waitForExit(windowMs), traffic.sendFor(lagMs)]),
  );
  const exit = inTime ?? (await app.kill());
  await traffic.finish();

  const requests = traffic.sent.map(({ sentAt, endedAt, outcome }) => ({
    sentAt: sentAt - signalledAt,
    endedAt: endedAt - signalledAt,
    outcome,
  }));
  const wasKilled = !inTime && exit.signal === 'SIGKILL';
  return { exit, wasKilled, hadChildren, requests };
}
