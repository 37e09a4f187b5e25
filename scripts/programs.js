import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT, run } from './run.js';

const PACKAGES = {
  'redis-server': { apt: 'redis-server', conda: 'redis-server' },
  initdb: { apt: 'postgresql', conda: 'postgresql' },
  mariadbd: { apt: 'mariadb-server', conda: 'mariadb-server' },
  moto_server: { conda: 'moto' },
  mongod: { conda: 'mongodb' },
  'rabbitmq-server': { apt: 'rabbitmq-server', conda: 'rabbitmq-server' },
  'nats-server': { apt: 'nats-server', conda: 'nats-server' },
  mosquitto: { apt: 'mosquitto', conda: 'mosquitto' },
  kcat: { apt: 'kcat', conda: 'kafkacat' },
  temporal: { conda: 'temporalio-cli' },
  tini: { apt: 'tini', conda: 'tini' },
  'dumb-init': { apt: 'dumb-init', conda: 'dumb-init' },
  busybox: { apt: 'busybox' },
  dash: { apt: 'dash' },
  nginx: { apt: 'nginx-light', conda: 'nginx' },
  actionlint: { conda: 'actionlint' },
  valgrind: { apt: 'valgrind', conda: 'valgrind' },
  haproxy: { apt: 'haproxy', conda: 'haproxy' },
};
const DEBIAN_POSTGRESQL = '/usr/lib/postgresql';
const PROGRAMS_FOLDER = join(ROOT, 'build/programs');
export const isRoot = process.getuid?.() === 0;

export function findProgram(name) {
  const versions = existsSync(DEBIAN_POSTGRESQL) ? readdirSync(DEBIAN_POSTGRESQL) : [];
  return [
    // Debian's command on the PATH is a wrapper for the system-wide service.
    '/usr/lib/rabbitmq/bin',
    ...process.env.PATH.split(delimiter),
    ...versions.sort((a, b) => b - a).map((version) => join(DEBIAN_POSTGRESQL, version, 'bin')),
    '/usr/sbin',
    join(PROGRAMS_FOLDER, name, 'bin'),
  ]
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

function installFromConda(prefix, name) {
  run('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', name]);
}

/**
 * The path of a program, which is installed first if need be.
 *
 * @returns {string}
 */
export function ensureProgram(name) {
  if (findProgram(name)) return findProgram(name);
  const { apt, conda } = PACKAGES[name];
  if (apt && isRoot && findProgram('apt-get')) {
    // The last two keep the packages from starting their system-wide services.
    const env = {
      ...process.env,
      DEBIAN_FRONTEND: 'noninteractive',
      RUNLEVEL: '1',
      SYSTEMD_OFFLINE: '1',
    };
    run('apt-get', ['update', '-qq'], { env });
    run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', apt], { env });
  } else if (conda && findProgram('micromamba')) {
    installFromConda(join(PROGRAMS_FOLDER, name), conda);
  } else {
    if (!apt) throw new Error(`${name} is missing. Install it, or micromamba, which can fetch it.`);
    const missing = ['redis-server', 'initdb'].includes(name) ? 'redis-server postgresql' : apt;
    const line =
      process.platform === 'darwin'
        ? `brew install ${missing.replace('-server', '')}`
        : `sudo apt-get install -y ${missing}`;
    throw new Error(`${name} is missing. Install it with:\n  ${line}`);
  }
  return findProgram(name);
}

/**
 * The path of this major version of Node, which is installed first if need be.
 *
 * @param {string} major
 */
export function nodeOf(major) {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  const prefix = join(PROGRAMS_FOLDER, `node-${major}`);
  if (!existsSync(join(prefix, 'bin/node'))) installFromConda(prefix, `nodejs=${major}`);
  return join(prefix, 'bin/node');
}
