// @ts-check
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './run.js';
import { installProject } from './user-project.js';

/** @type {Record<string, Record<string, string>>} */
const PACKAGES = JSON.parse(readFileSync(join(ROOT, 'test/brokers/packages.json'), 'utf8'));

/**
 * Installs the package beside one major of Nest and the brokers' clients.
 *
 * @param {string} folder
 * @param {string} tarball
 * @param {string} nest
 */
export function installBrokerProject(folder, tarball, nest) {
  const project = join(folder, `brokers-${nest}`);
  const type = nest === '12' ? 'module' : 'commonjs';
  installProject(project, tarball, { type, dependencies: { ...PACKAGES.all, ...PACKAGES[nest] } });
  return { project, type };
}
