// What the readers of each kind of file make, and what the two checks make of that.

export interface Place {
  readonly file: string;
  readonly line: number;
}

/** A value, and where it is written. */
export interface Written<T> {
  readonly value: T;
  readonly at: Place;
}

/** A start command, or one half of it. */
export interface Command extends Written<string[]> {
  /** Returns the line that sets these words in its place. */
  readonly write: (words: readonly string[]) => string;
}

/** The value is missing if the files do not show it, as for one from a Secret. */
export type Variables = ReadonlyMap<string, Written<string | undefined>>;

export interface TextFile {
  readonly file: string;
  readonly text: string;
  /** The line of `file` on which the text starts. */
  readonly firstLine: number;
}

/** What a Dockerfile shows of its image. */
export interface Image {
  readonly at: Place;
  readonly entrypoint?: Command;
  readonly command?: Command;
  readonly variables: Variables;
  readonly workdir: string;
  /** What `/bin/sh` is. It is missing for a base image that is not known. */
  readonly shell?: 'dash' | 'busybox';
  /** Whether it stands on an official Node image, whose `yarn` is Yarn 1. */
  readonly isNodeImage: boolean;
  readonly hasCorepack: boolean;
  /** The text of the file at this absolute path of the image, if it was copied there from the project. */
  read(path: string): TextFile | undefined;
}

/** How long the platform waits between its signal and its kill. */
export interface Window {
  /** The name of its setting. */
  readonly setting: string;
  /** The setting's place, or the container's if it is not set. */
  readonly at: Place;
  readonly isDefault: boolean;
  /** It is `unknown` if the files do not show it, and `invalid` if the platform would refuse it. */
  readonly ms: number | 'unknown' | 'invalid';
  /** What runs before the signal, and so counts against it. */
  readonly preStop?: Written<number | 'unknown'>;
  /** Where the setting stands although the platform ignores it there. */
  readonly misplacedAt?: Place;
  readonly maxSeconds?: number;
  readonly write: (seconds: number) => string;
}

export interface Container {
  readonly platform: 'Compose' | 'Kubernetes' | 'ECS' | 'Dockerfile';
  readonly name: string;
  readonly at: Place;
  /** The name of its image. */
  readonly imageName?: string;
  /** Present if the files say how it is built. */
  readonly image?: Image;
  /** These replace the image's. */
  readonly entrypoint?: Command;
  readonly command?: Command;
  readonly workdir?: string;
  readonly variables: Variables;
  /** Whether it also takes variables from somewhere that the files do not show. */
  readonly hasHiddenVariables?: boolean;
  /** A Dockerfile alone has none. */
  readonly window?: Window;
}

export interface Fix extends Place {
  /** The line to write. */
  readonly text: string;
}

export interface Finding extends Place {
  /** A note is about something that could not be checked. */
  readonly level: 'pass' | 'note' | 'failure';
  readonly subject: 'window' | 'signal' | 'file';
  readonly container?: string;
  readonly message: string;
  /** The commands that were followed, from the container's own down to Node. */
  readonly chain?: (Place & { readonly command: string })[];
  /** Any one of these mends it. */
  readonly fixes?: Fix[];
}

/** Input that cannot be checked. Its message names the file. */
export class Refusal extends Error {}

export const GRACE_VARIABLE = 'SHUTDOWN_GRACE_MS';
