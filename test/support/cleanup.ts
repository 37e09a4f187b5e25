const cleanups: (() => unknown)[] = [];

/** Runs after the current test, last added first. */
export function defer(cleanup: () => unknown) {
  cleanups.push(cleanup);
}

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});
