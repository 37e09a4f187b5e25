// The way from a container's start command down to Node.
import type { Obstacle } from '../../../shutdown/src/process/start-commands.js';
import type { Finding, Fix, Image, Place, TextFile, Variables } from './model.js';

/** How far the walk has come. */
export interface Trail {
  readonly image: Image | undefined;
  readonly workdir: string;
  readonly variables: Variables;
  readonly chain: NonNullable<Finding['chain']>;
  /** Where the command that is being followed is written. */
  readonly at: Place;
  /** Returns the line that has these words in place of that command. */
  readonly write: (words: readonly string[]) => string;
  /** Whether nothing but the app has been run on the way, so that Node could be started directly. */
  readonly isDirect: boolean;
  /** Whether a condition in a script decides if this way is taken. */
  readonly isConditional: boolean;
  /** What stands in front of Node so far. */
  readonly obstacles: readonly { obstacle: Obstacle | 'exec in Yarn'; at: Place; fix?: Fix }[];
  /** Why an obstacle cannot be ruled out. */
  readonly doubts: readonly string[];
  /** The scripts that are being followed. */
  readonly visited: readonly string[];
}

/** Where one way ends. */
export interface End {
  readonly trail: Trail;
  /** `lost` is a way to Node that cannot be followed, and `other` one that leads to another program, or may. */
  readonly kind: 'node' | 'lost' | 'other';
  readonly words: readonly string[];
  readonly why?: string;
  /** For pm2, how long it waits before its own kill. */
  readonly supervisorMs?: number;
  /** The container's command with Node itself in it, where that would do the same. */
  readonly direct?: Fix;
}

export const lineIn = ({ file, text, firstLine }: TextFile, offset: number): Place => ({
  file,
  line: firstLine + text.slice(0, offset).split('\n').length - 1,
});
