// What is known of the programs that can stand between a platform and Node. The boot's warning, `check`
// and the drill all take it from here, and test/start-commands runs each as PID 1.

/** The advice that holds for every one of them, and so comes first. */
export const START_NODE_ITSELF = 'Start node itself, as in CMD ["node", "dist/main.js"].';

/** For a shell alone. Yarn 1 and `node --run` exit all the same, and Yarn 4 does not know the word. */
export const OR_USE_EXEC = 'Or, in a shell script or an npm script, put "exec" before it.';

/** Why Node does not get to finish under each. An init such as tini cures none of them. */
export const OBSTACLES = {
  shell: 'A shell stays in front of Node, and passes no signal on.',
  trap: 'A shell with a trap exits at the signal, unless it then waits for Node a second time.',
  'Yarn 1': 'Yarn 1 exits at the signal, and does not wait for Node.',
  'node --run': '"node --run" exits at the signal, and does not wait for Node.',
};

export type Obstacle = keyof typeof OBSTACLES;

/** How long pm2 waits, unless `kill_timeout` says otherwise. */
export const PM2_WINDOW_MS = 1_600;

export const isShell = (program: string): boolean => /^(a|ba|da|k|z)?sh$/.test(program);

/** From this release on, pnpm gets the signal to Node although a script has no `exec`. */
export const pnpmReachesNode = (version: string): boolean =>
  version.localeCompare('11.29', 'en', { numeric: true }) >= 0;

/** What is wrong with a shell that stays in front of Node, if anything is. A trap interrupts the first `wait`. */
export function obstacleInScript(script: string): Obstacle | undefined {
  const code = script.replace(/(^|\s)#.*/g, '');
  if (!/\btrap\b.*\b(SIG)?(TERM|15)\b/.test(code)) return 'shell';
  const waitsAgain =
    (code.match(/\bwait\b/g)?.length ?? 0) > 1 ||
    /\b(while|until)\b[^]*\bwait\b[^]*\bdone\b/.test(code);
  return waitsAgain ? undefined : 'trap';
}
