import type { Clock } from '../../../kit/src/clock.js';
import type { Ending, State } from '../../../kit/src/contract/state.js';
import { resolveSettings } from '../options/settings.js';

/** The facts about one app that change as it boots and shuts down. */
export class AppState implements State {
  boot: State['boot'] = 'not started';
  shutdown: State['shutdown'] = 'not started';
  ending: Ending | undefined = undefined;
  /** `ShutdownModule` replaces these once the options are known. */
  settings = resolveSettings({}, {});
  /** Why the app is shutting down, for the report. */
  reason = '';
  /** What Nest's hooks are given: a signal's name, or the argument of `app.close()`. */
  signal: string | undefined = undefined;
  /** The delay of this shutdown. It is missing where no balancer can be sending traffic. */
  delayMs: number | undefined = undefined;
  startedAt = 0;

  constructor(private readonly clock: Clock) {}

  get isStopping(): boolean {
    return this.shutdown !== 'not started';
  }

  get endsProcess(): boolean {
    return this.ending !== undefined && this.ending !== 'close';
  }

  /** The time since the shutdown began. */
  get elapsedMs(): number {
    return this.isStopping ? this.clock.now() - this.startedAt : 0;
  }
}
