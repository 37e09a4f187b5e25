// Every cap. Work has none: it gets all the time that there is.

/** For a connection to close politely, so that a dead peer cannot use up the window. */
export const GOODBYE_MS = 1_000;

/** For what was buffered to reach its server. */
export const FLUSH_MS = 5_000;

/** The default of `lingerMs`, which is for what may be endless. */
export const LINGER_MS = 5_000;

/** In place of `lingerMs` outside a deploy, since test runners give `app.close()` five seconds. */
export const SHORT_LINGER_MS = 2_000;
