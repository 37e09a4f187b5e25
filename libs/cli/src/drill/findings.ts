import type { JournalEntry } from '../../../kit/src/contract/journal.js';
import type { AppExit } from '../../../testing/src/app-process.js';
import type { Sent } from './traffic.js';

export interface Observed {
  exit: AppExit;
  /** Of the process that was started and signalled. */
  pid: number;
  wasKilled: boolean;
  hadChildren: boolean;
  /** With times counted from the signal. */
  requests: Sent[];
  /** Every app with `ShutdownModule` that ran at the signal, in any process. */
  apps: JournalEntry[];
  /** The methods that also run with no traffic. */
  calledWhenIdle: string[];
}

export interface Failure {
  kind:
    | 'late-traffic'
    | 'cut-requests'
    | 'bad-answers'
    | 'swallowed-signal'
    | 'left-behind'
    | 'killed'
    | 'drain'
    | 'no-drain'
    | 'cut-calls'
    | 'exit-code';
  cause: string;
  fix: string;
}

export interface Findings {
  failures: Failure[];
  notes: string[];
}

export const ADD_MODULE =
  'Import ShutdownModule.forRoot(), and call app.enableShutdownHooks() in main.ts.';
