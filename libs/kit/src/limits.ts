// The caps that several folders share. Work has none: it gets all the time that there is.

/** For a peer to answer a close, a cancel or an unsubscribe, so that a dead one cannot use up the window. */
export const GOODBYE_MS = 1_000;

/** For what was buffered to reach its server. */
export const FLUSH_MS = 5_000;

/** For a flush whose failure is only a warning. It must end before the cap of its step, which is a fault. */
export const OPTIONAL_FLUSH_MS = FLUSH_MS - 1_000;

/** The time that earlier steps leave for a hook or a drain whose need is not known. */
export const RESERVE_MS = 5_000;

/** The default of `lingerMs`, which is for what may be endless. */
export const LINGER_MS = 5_000;

/** In place of `lingerMs` outside a deploy, since test runners give `app.close()` five seconds. */
export const SHORT_LINGER_MS = 2_000;
