import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { JournalEntry } from '../../kit/src/contract/journal.js';
import type { ShutdownReport } from '../../kit/src/contract/report.js';
import { Descendants } from './descendants.js';
import { cutCalls, readJournal } from './journal.js';

/** How an app ended. */
export interface AppExit {
  /** `null` if a signal ended it. */
  code: number | null;
  signal: string | null;
  /** From the first signal that was sent, or else from the start. */
  durationMs: number;
  /** Standard output and standard error, without colours. */
  output: string;
  /** Missing if the app wrote none, as one without `ShutdownModule` does. */
  report?: ShutdownReport;
  /** The pids of descendants that outlived it. They have been killed since. */
  survivors: number[];
  /**
   * With `audit`, the providers' `async` methods whose calls the shutdown cut, as `Class.method`.
   * A call that began during the boot does not count. Missing if the app did not finish a drain.
   */
  cut?: string[];
}

export interface SpawnOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  audit?: boolean;
}

/** A child that was told to end just before its parent did needs a moment to go. */
const SURVIVOR_CHECKS = { times: 10, everyMs: 20 };
const SHOWN_LINES = 30;

/** A started command. It holds the event loop only while something waits for it. */
export class AppProcess {
  private text = '';
  private signalledAt?: number;
  private readonly startedAt = performance.now();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private exit?: AppExit;
  private lastApps?: JournalEntry[];
  readonly descendants: Descendants;
  /** Resolves once the process and its descendants are gone, and its output is whole. */
  private readonly ended: Promise<AppExit>;

  private constructor(
    private readonly child: ChildProcess,
    readonly pid: number,
    marker: string,
    report: { file: string; isOurs: boolean },
    private readonly journal: string | undefined,
  ) {
    this.descendants = new Descendants(pid, marker);
    child.unref();
    for (const pipe of [child.stdout, child.stderr] as Socket[]) {
      pipe
        .unref()
        .setEncoding('utf8')
        .on('data', (chunk: string) => {
          this.text += chunk;
          this.changes.emit('change');
        });
    }
    this.ended = this.watch(report);
  }

  /** No shell comes in between, so a signal reaches the command itself, as on a platform. */
  static async spawn(
    [file = '', ...args]: readonly string[],
    options: SpawnOptions,
  ): Promise<AppProcess> {
    const marker = `NESTJS_DRAIN_RUN_${randomUUID().replaceAll('-', '')}`;
    const given = options.env?.SHUTDOWN_REPORT_FILE;
    const reportFile = given ? resolve(options.cwd ?? '', given) : join(tmpdir(), `${marker}.json`);
    const journal = options.audit ? join(tmpdir(), `${marker}.jsonl`) : undefined;
    const own = { SHUTDOWN_REPORT_FILE: reportFile, NESTJS_DRAIN_JOURNAL: journal, [marker]: '1' };
    const child = spawn(file, args, {
      cwd: options.cwd,
      env: { ...process.env, ...options.env, ...own },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    if (child.pid !== undefined) {
      return new AppProcess(
        child,
        child.pid,
        marker,
        { file: reportFile, isOurs: !given },
        journal,
      );
    }
    const [error] = (await once(child, 'error')) as [Error];
    throw new Error(
      `Could not start ${JSON.stringify(file)}: ${error.message}. Check the command and its folder.`,
    );
  }

  get output(): string {
    return stripVTControlCharacters(this.text);
  }

  /** With `audit`, what each app with `ShutdownModule` has said of itself. */
  get apps(): JournalEntry[] {
    return this.lastApps ?? (this.journal ? readJournal(this.journal) : []);
  }

  get hasEnded(): boolean {
    return this.exit !== undefined;
  }

  /** `descendant` gets it in place of the process that was started. */
  signal(signal: string, descendant?: number): void {
    this.signalledAt ??= performance.now();
    if (descendant) process.kill(descendant, signal);
    else this.child.kill(signal as NodeJS.Signals);
  }

  /** Resolves to what `check` finds, or to `undefined` if the app ends or the time passes first. */
  async until<T>(check: () => T | undefined, timeoutMs: number): Promise<T | undefined> {
    const over = new AbortController();
    const timeUp = sleep(Math.min(timeoutMs, 2 ** 31 - 1), 'time up', over).catch(() => undefined);
    try {
      for (;;) {
        const found = check();
        if (found !== undefined || this.exit) return found;
        const changed = once(this.changes, 'change', over).catch(() => undefined);
        if ((await Promise.race([changed, timeUp])) === 'time up') return check();
      }
    } finally {
      over.abort();
    }
  }

  waitForExit(timeoutMs: number): Promise<AppExit | undefined> {
    return this.until(() => this.exit, timeoutMs);
  }

  async kill(): Promise<AppExit> {
    this.child.ref();
    this.signal('SIGKILL');
    await this.waitForExit(Infinity);
    return this.ended;
  }

  /** Ends the app, and throws an error that shows how it ended or its last output. */
  async fail(what: string): Promise<never> {
    const how = this.exit ? ` It ended with ${this.exit.signal ?? `code ${this.exit.code}`}.` : '';
    const lines = (await this.kill()).output.trimEnd().split('\n').slice(-SHOWN_LINES).join('\n');
    throw new Error(
      `${what}.${how} ${lines ? `Its last output:\n${lines}` : 'It printed nothing.'}`,
    );
  }

  private async watch({ file, isOurs }: { file: string; isOurs: boolean }): Promise<AppExit> {
    const closed = once(this.child, 'close');
    const [code, signal] = (await once(this.child, 'exit')) as [number | null, string | null];
    const durationMs = Math.round(performance.now() - (this.signalledAt ?? this.startedAt));

    let survivors = this.descendants.list();
    for (let check = 0; survivors.length > 0 && check < SURVIVOR_CHECKS.times; check++) {
      await sleep(SURVIVOR_CHECKS.everyMs);
      survivors = this.descendants.list();
    }
    await this.descendants.kill();
    await closed;

    const json = existsSync(file) ? readFileSync(file, 'utf8') : '';
    if (isOurs) rmSync(file, { force: true });
    // A kill can cut the file short, before its newline.
    const report = json.endsWith('\n') ? (JSON.parse(json) as ShutdownReport) : undefined;
    const cut = cutCalls((this.lastApps = this.apps));
    if (this.journal) rmSync(this.journal, { force: true });
    this.exit = {
      code,
      signal,
      durationMs,
      output: this.output,
      report,
      survivors,
      ...(cut && { cut }),
    };
    this.changes.emit('change');
    return this.exit;
  }
}
