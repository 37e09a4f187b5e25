// Runs the app of one plan through its shutdown, and collects from outside what it delivered.
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../scripts/free-port.js';
import { sqsQueue } from '../../libs/integrations/sqs/queue.driver';
import { fixture, IN_ECOSYSTEM, said, type Fixture } from '../support/apps';
import { COMPILERS } from '../support/compilers';
import { call, keepAlive, sink } from '../support/http';
import { AS_PID_1, signalPid1 } from '../support/pid-1';
import { stores } from '../support/stores';
import { createPem } from '../support/tls';
import { ECOSYSTEM_TRAITS } from './ecosystem-traits';
import type { Outcome } from './judge';
import { lineServer, plainWebSocket, results, STARTERS } from './pieces';
import { idOf, LENGTHS, LIMITS, type Plan, type Surrounding } from './plan';
import { TRAITS, type World } from './traits';

const ALL_TRAITS = { ...TRAITS, ...ECOSYSTEM_TRAITS };
/** Stock Nest has no timeout. It is given up this long after its pieces have ended. */
const STOCK_WINDOW_MS = 3_000;
/** After `app.close()`. A timer of BullMQ's `QueueEvents` can hold a process for 11 s after its close, on stock Nest too. */
const CLOSED_WINDOW_MS = 13_000;
const WINDOW_MS = 30_000;
const TRAFFIC = { clients: 10, mostRequests: 500 };
const COMPILED = COMPILERS['tsc for ES2015'](
  'class Service { async run() { return await perform(); } }',
);

/** Asks without a pause, on old and new connections, until the app is gone. Resolves to what went wrong. */
async function steadyTraffic(app: Fixture) {
  const statuses = new Map<string, number>();
  const client = async (_: unknown, index: number) => {
    const agent = index % 2 === 0 && keepAlive();
    for (let count = 0; count < TRAFFIC.mostRequests; count++) {
      const id = `${index}-${count}`;
      statuses.set(id, (await call(`${app.url}/traffic/${id}`, { agent })).status);
    }
  };
  await Promise.allSettled(Array.from({ length: TRAFFIC.clients }, client));
  // A request that met no server is for a proxy to send elsewhere. One that the app has begun is not.
  return () => {
    const begun = said(app).flatMap((line) => /^serving (.*)/.exec(line)?.[1] ?? []);
    const failed = [...new Set([...begun, ...statuses.keys()])].filter(
      (id) => statuses.get(id) !== 200,
    );
    return failed.map((id) => `request ${id} got ${statuses.get(id) ?? 'no answer'}`);
  };
}

async function start(
  plan: Plan,
  stock: boolean,
  linePort: number,
  stopping: Promise<void>,
): Promise<World> {
  const has = (name: Surrounding) => plan.surroundings.includes(name);
  const scratch = await stores();
  const sqs = IN_ECOSYSTEM ? await sqsQueue(scratch.name) : undefined;
  await scratch.sql('CREATE TABLE pieces (id text)');
  const ports = {
    tcpPort: await freePort(),
    adminPort: await freePort(),
    webhookPort: await freePort(),
  };
  const pem = has('TLS') || has('HTTP/2') ? createPem() : undefined;
  const config = {
    ...plan,
    ...ports,
    pieces: plan.pieces.map((piece, index) => ({
      ...piece,
      id: idOf(index),
      ms: LENGTHS[piece.length],
    })),
    options: plan.pieces.length > 0 ? { ...LIMITS, delayMs: has('a delay') ? 300 : 0 } : {},
    adapter: has('Fastify') || has('HTTP/2') ? 'fastify' : 'express',
    dsn: has('an agent') ? (await sink()).dsn : undefined,
    compiled: COMPILED,
    ...{ stock, pem, linePort },
  };
  const app = await fixture(IN_ECOSYSTEM ? 'ecosystem-twin' : 'twin', config, {
    env: scratch.env,
    wrapper: has('PID 1') ? AS_PID_1 : [],
  });
  if (pem) app.url = app.url.replace('http', 'https');
  return { app, scratch, sqs, ports, stopping };
}

/** Resolves to nothing for an app that is still running when nothing more can be expected of it. */
async function exitOf(app: Fixture, { pieces, surroundings }: Plan, stock: boolean) {
  const isClose = surroundings.includes('app.close()');
  const ends = pieces.flatMap(({ length }, index) =>
    length === 'past the grace' ? [] : `ended ${idOf(index)}`,
  );
  const waitFor = async (events: string[], ms: number) => {
    for (const endsAt = Date.now() + ms; Date.now() < endsAt && !hasExited; await sleep(20))
      if (events.every((event) => said(app).includes(event))) return;
  };
  let hasExited = false;
  const exited = app
    .waitForExit({ windowMs: WINDOW_MS })
    .catch(() => undefined)
    .finally(() => (hasExited = true));
  if (!stock && !isClose) return exited;
  if (!stock) await waitFor(['closed'], WINDOW_MS);
  await waitFor(ends, LIMITS.graceMs);
  // The module's app gets longer, so that a slow machine does not make it look hung.
  await waitFor(['the exit'], stock ? STOCK_WINDOW_MS : CLOSED_WINDOW_MS);
  return hasExited ? exited : app.kill().then(() => undefined);
}

export async function run(plan: Plan, stock: boolean): Promise<Outcome & { output: string }> {
  const has = (name: Surrounding) => plan.surroundings.includes(name);
  const { lines, port } = await lineServer();
  let onStop: () => void;
  const world = await start(plan, stock, port, new Promise((resolve) => (onStop = resolve)));
  const { app } = world;

  const { body: hello } = await call(`${app.url}/hello`);
  const observers: [owner: string, observe: () => unknown[] | Promise<unknown[]>][] = [];
  for (const name of plan.traits) observers.push([name, await ALL_TRAITS[name](world)]);
  for (const [index, { starter }] of plan.pieces.entries()) {
    const id = idOf(index);
    const answers = await STARTERS[starter](id, world, plan);
    observers.push([
      id,
      async () => (await answers()).flatMap((one) => (one === id ? 'answer' : [])),
    ]);
    if (!['hook', 'signal listener'].includes(starter))
      await app.waitForOutput(new RegExp(`@ (began|ended) ${id}\n`));
  }
  if (has('an idle WebSocket client')) await plainWebSocket(app.url);
  const traffic = has('steady traffic') ? steadyTraffic(app) : undefined;
  if (traffic) await app.saw(`serving ${TRAFFIC.clients - 1}-3`);

  const signal = has('app.close()') ? 'SIGWINCH' : 'SIGTERM';
  const signalledAt = performance.now();
  if (has('PID 1')) signalPid1(app, signal);
  else app.signal(signal);
  app.open('stopping');
  onStop();
  const exit = await exitOf(app, plan, stock);
  const durationMs = Math.round(performance.now() - signalledAt);

  const delivered = (await results(world, lines)).map((id) => `${id}: result`);
  if (hello === 'hello') delivered.push('hello: answer');
  for (const [owner, observe] of observers)
    delivered.push(...(await observe()).map((what) => `${owner}: ${what}`));
  const willRunAgain = plan.pieces.flatMap(({ starter }, index) => {
    const [isDone, isStored] = ['result', 'answer'].map((what) =>
      delivered.includes(`${idOf(index)}: ${what}`),
    );
    return starter === 'job' && isDone && !isStored
      ? `${idOf(index)} was done, and will run again`
      : [];
  });
  return {
    delivered,
    broken: [...willRunAgain, ...((await traffic)?.() ?? [])],
    exit: exit && { ...exit, durationMs },
    report: (await app.kill()).report,
    hasClosed: said(app).includes('closed'),
    output: app.output,
  };
}
