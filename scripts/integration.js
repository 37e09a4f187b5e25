// @ts-check
// Runs the specs of the named folders, or of all that `npm test` leaves out, on the packed package.
// It installs and starts only what their needs.json names.
import { parseArgs } from 'node:util';
import { withPackage } from './installs.js';
import { installProject, INSTALLS } from './integration-project.js';
import { folderNamed, FOLDERS, runsInNpmTest } from './needs.js';
import { ensureProgram } from './programs.js';
import { run } from './run.js';
import { Services } from './services.js';

const USAGE =
  'npm run test:integration -- [FOLDER...] [--install NAME] [--latest] [-- ARGUMENTS FOR JEST]';

const services = new Services();

/**
 * Each name in `servers`, with the variable by which the specs find it.
 *
 * @type {Record<string, [variable: string, start: () => string | Promise<string>]>}
 */
const SERVERS = {
  mariadb: ['MYSQL_URL', () => services.mariadb()],
  mongodb: ['MONGO_URL', () => services.mongodb()],
  moto: ['SQS_URL', () => services.moto()],
  temporal: ['TEMPORAL_URL', () => services.temporal()],
  redisCluster: ['REDIS_CLUSTER_URL', () => services.redisCluster()],
  rabbitmq: ['AMQP_URL', () => services.rabbitmq()],
  nats: ['NATS_URL', () => services.nats()],
  mosquitto: ['MQTT_URL', () => services.mosquitto()],
  kcat: ['KCAT', () => ensureProgram('kcat')],
  tini: ['TINI', () => ensureProgram('tini')],
  dumbInit: ['DUMB_INIT', () => ensureProgram('dumb-init')],
  busybox: ['BUSYBOX', () => ensureProgram('busybox')],
  dash: ['DASH', () => ensureProgram('dash')],
};

/** @typedef {import('./needs.js').Needs} Needs */

/** @param {Needs[]} folders */
const withHelpers = (folders) => [
  ...new Set([
    ...folders,
    ...folders.flatMap(({ packagesOf = [] }) => packagesOf.map(folderNamed)),
  ]),
];

/** @param {Needs[]} folders */
const specsOf = (folders) =>
  folders.flatMap(({ path, alsoRuns = [] }) => [`${path}/`, ...alsoRuns]);

/** @param {Needs[]} folders */
async function startServers(folders) {
  /** @type {Record<string, string>} */
  const variables = {};
  for (const name of new Set(folders.flatMap(({ servers = [] }) => servers))) {
    const [variable, start] = SERVERS[name] ?? [];
    if (!variable || !start)
      throw new Error(`No server is named ${name}. Add it to scripts/integration.js.`);
    variables[variable] = await start();
  }
  return variables;
}

/** @param {string[]} args */
async function main(args) {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const jestArgs = args.slice(end + 1);
  const { values, positionals } = parseArgs({
    args: args.slice(0, end),
    allowPositionals: true,
    options: { install: { type: 'string' }, latest: { type: 'boolean' } },
  });
  const only = values.latest ? 'newest' : values.install;
  if (only && !(only in INSTALLS)) throw new Error(`No install is named ${only}. Use ${USAGE}`);

  const named = positionals.map(folderNamed);
  const inCheckout = named.filter(runsInNpmTest);
  if (values.latest && inCheckout.length > 0)
    throw new Error(`For the newest ${inCheckout[0]?.name}, run: npm run test:versions -- latest`);
  if (inCheckout.length > 0) run('jest', [...specsOf(inCheckout), ...jestArgs]);
  const folders = (named.length > 0 ? named : FOLDERS).filter((one) => !runsInNpmTest(one));
  if (folders.length === 0) return;

  const servers = await startServers(withHelpers(folders));
  /** @type {string[]} */
  const failed = [];
  await withPackage(async (parent, tarball) => {
    for (const install of /** @type {(keyof typeof INSTALLS)[]} */ (Object.keys(INSTALLS))) {
      const chosen = folders.filter(({ installs }) => install in installs);
      if (chosen.length === 0 || (only ?? install) !== install) continue;
      console.error(`\n== The install "${install}"`);
      const { fixtures, node, nest } = await installProject({
        parent,
        tarball,
        install,
        folders: withHelpers(chosen),
        usesLatest: values.latest,
      });
      const env = {
        ...process.env,
        ...servers,
        DRAIN_INSTALL: install,
        DRAIN_IS_REPEAT: install === 'newest' ? '' : 'true',
        DRAIN_FIXTURES: fixtures,
        DRAIN_NEST: nest,
        DRAIN_NODE: node,
        // From Node 22 on, this spares each process the compiling of Nest.
        NODE_COMPILE_CACHE: `${parent}/compile-cache`,
        KAFKAJS_NO_PARTITIONER_WARNING: '1',
      };
      try {
        // The specs load some of the packages too.
        run(node, ['node_modules/jest/bin/jest.js', ...specsOf(chosen), ...jestArgs], { env });
      } catch {
        failed.push(install);
      }
    }
  });
  if (failed.length > 0) throw new Error(`Specs failed in: ${failed.join(', ')}`);
}

try {
  await main(process.argv.slice(2));
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
} finally {
  await services.stop();
}
