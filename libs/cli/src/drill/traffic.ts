import { setMaxListeners } from 'node:events';
import type { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { keepAliveAgent, request } from '../../../testing/src/request.js';
import type { Drill } from './arguments.js';
import { GRAPHQL_ERRORS, hasErrors, isGraphql } from './graphql.js';
import { holdingAgent } from './held-request.js';

export interface Sent {
  /** On `performance.now()`. */
  sentAt: number;
  endedAt: number;
  /** A status, an error's code, or `GRAPHQL_ERRORS`. */
  outcome: number | string;
  /** Whether its last bytes were held back until after the signal. */
  wasHeld?: boolean;
}

interface Target {
  readonly url: URL;
  readonly agent: Agent;
  readonly readsBody: boolean;
}

/** How much later than its turn the next request may be, for the traffic to count as steady. */
const LATE_MS = 10;
const RESUME_MS = 100;
const MAX_RESUMES = 10;

/** Requests at a steady rate, however slowly they are answered, on keep-alive connections. */
export class Traffic {
  readonly sent: Sent[] = [];
  private readonly requests: Promise<void>[] = [];
  private readonly over = new AbortController();
  private readonly targets: Target[];
  private lastSentAt = Infinity;

  constructor(private readonly drill: Drill) {
    setMaxListeners(0, this.over.signal);
    this.targets = drill.urls.map((url) => ({
      url,
      agent: keepAliveAgent(url),
      readsBody: isGraphql(url, drill),
    }));
  }

  async sendFor(ms: number): Promise<void> {
    const startedAt = performance.now();
    for (let due = 0; due < ms && this.targets.length > 0; due += 1_000 / this.drill.rate) {
      const waitMs = startedAt + due - performance.now();
      if (waitMs > 0) await sleep(waitMs);
      // A busy machine must not stretch the lag that was asked for.
      if (performance.now() - startedAt > ms) return;
      this.sendOne();
    }
    await sleep(Math.max(0, startedAt + ms - performance.now()));
  }

  /** Opens one request that stays in flight until the returned function is called. */
  holdOne(): () => void {
    const [target] = this.targets;
    if (!target) return () => undefined;
    const { agent, release } = holdingAgent(target.url);
    void this.send({ ...target, agent }, true).then(() => agent.destroy());
    return release;
  }

  /**
   * Sends a little more if this process has stalled since its last request. Otherwise a signal could
   * find the app idle, and one that cuts quick requests would pass.
   */
  async closeGap(): Promise<void> {
    const hasGap = (): boolean =>
      performance.now() - this.lastSentAt > 1_000 / this.drill.rate + LATE_MS;
    for (let round = 0; round < MAX_RESUMES && hasGap(); round++) await this.sendFor(RESUME_MS);
  }

  /** The app is gone by now, so what has no answer after a moment never will. */
  async finish(): Promise<void> {
    const timer = setTimeout(() => this.over.abort(), 1_000);
    await Promise.all(this.requests);
    clearTimeout(timer);
    for (const { agent } of this.targets) agent.destroy();
  }

  private sendOne(): void {
    this.lastSentAt = performance.now();
    void this.send(this.targets[this.requests.length % this.targets.length] as Target);
  }

  private send({ url, agent, readsBody }: Target, wasHeld = false): Promise<void> {
    const { method, headers, body } = this.drill;
    const sentAt = performance.now();
    const chunks: Buffer[] = [];
    const onData = (chunk: Buffer): void => void (readsBody && chunks.push(chunk));
    const answer = request(url, { agent, method, headers, body, onData, signal: this.over.signal });
    const noted = answer.then((status) => {
      const hasFailed = status === 200 && hasErrors(String(Buffer.concat(chunks)));
      const outcome = hasFailed ? GRAPHQL_ERRORS : status;
      this.sent.push({ sentAt, endedAt: performance.now(), outcome, wasHeld });
    });
    this.requests.push(noted);
    return noted;
  }
}
