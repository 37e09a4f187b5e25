// @ts-check
// Tests the packed package beside the libraries that are too heavy for `npm test`.
// Leading arguments choose among the parts, and the rest go to Jest.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildFixtures } from '../test/support/build-fixtures.js';
import { installBrokerProject } from './broker-project.js';
import { withPackage } from './installs.js';
import { generatePrismaClients } from './prisma-clients.js';
import { ensureProgram } from './programs.js';
import { Services } from './services.js';
import { ROOT, run } from './run.js';
import { installProject } from './user-project.js';

const PARTS = ['libraries', 'brokers-12', 'brokers-11', 'brokers-10'];
/** These show nothing that depends on Nest's version, so they run on one. */
const ONLY_ONCE =
  'disabled, the same check fails|imported last|as a resource|costs only short caps';

const args = process.argv.slice(2);
const chosen = args.filter((arg) => PARTS.includes(arg));
const parts = chosen.length > 0 ? chosen : PARTS;
const jestArgs = args.filter((arg) => !PARTS.includes(arg));

/** @param {Services} services */
async function libraries(services) {
  const env = {
    ...process.env,
    DRAIN_SUITE: 'ecosystem',
    DRAIN_NEST: '11',
    MYSQL_URL: await services.mariadb(),
    MONGO_URL: await services.mongodb(),
    TEMPORAL_URL: await services.temporal(),
    REDIS_CLUSTER_URL: await services.redisCluster(),
  };
  await withPackage((folder, tarball) => {
    const project = join(folder, 'ecosystem');
    const packages = readFileSync(join(ROOT, 'test/ecosystem/packages.json'), 'utf8');
    installProject(project, tarball, {
      dependencies: JSON.parse(packages),
      // It runs on Nest 11, and does not say so.
      overrides: {
        'nestjs-temporal': { '@nestjs/common': '$@nestjs/common', '@nestjs/core': '$@nestjs/core' },
      },
    });
    generatePrismaClients(project);
    const fixtures = join(project, 'fixtures');
    buildFixtures(fixtures, 'commonjs');
    run('jest', jestArgs, { env: { ...env, DRAIN_FIXTURES: fixtures } });
  });
}

/** @param {Services} services */
async function brokers(services) {
  const env = {
    ...process.env,
    DRAIN_SUITE: 'brokers',
    AMQP_URL: await services.rabbitmq(),
    NATS_URL: await services.nats(),
    MQTT_URL: await services.mosquitto(),
    KCAT: ensureProgram('kcat'),
    KAFKAJS_NO_PARTITIONER_WARNING: '1',
  };
  await withPackage((folder, tarball) => {
    for (const nest of parts.flatMap((part) => /^brokers-(\d+)$/.exec(part)?.[1] ?? [])) {
      console.error(`\n== Brokers on Nest ${nest}`);
      const { project, type } = installBrokerProject(folder, tarball, nest);
      const fixtures = join(project, 'fixtures');
      buildFixtures(fixtures, type);
      const some = nest === '11' || jestArgs.length > 0 ? [] : ['-t', `^(?!.*(${ONLY_ONCE}))`];
      run('jest', [...jestArgs, ...some], {
        env: { ...env, DRAIN_NEST: nest, DRAIN_FIXTURES: fixtures },
      });
    }
  });
}

for (const suite of [libraries, brokers]) {
  if (!parts.some((part) => part.startsWith(suite.name))) continue;
  const services = new Services();
  try {
    await suite(services);
  } finally {
    await services.stop();
  }
}
