// @ts-check
// A folder with a needs.json says there what its specs need. CONTRIBUTING.md describes the members.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * @typedef {object} Needs
 * @property {string} name The folder's name, by which a command selects it.
 * @property {string} path From the root of the checkout.
 * @property {string} [library] Its title in the manual's table, if `disable` has a name for it.
 * @property {string[]} [servers] Beside Redis and PostgreSQL.
 * @property {Record<string, Record<string, string>>} installs The packages for each install, oldest first.
 * @property {string[]} [packagesOf] Other folders whose packages and servers it needs too.
 * @property {string[]} [alsoRuns] Specs outside the folder.
 */

/** @type {Needs[]} */
export const FOLDERS = ['libs/integrations', 'test'].flatMap((parent) =>
  readdirSync(parent).flatMap((name) => {
    const file = join(parent, name, 'needs.json');
    if (!existsSync(file)) return [];
    return { ...JSON.parse(readFileSync(file, 'utf8')), name, path: join(parent, name) };
  }),
);

/**
 * Whether `npm test` runs its specs, on the packages of the checkout. Such a folder has its versions
 * for the installs of test/installs.json.
 *
 * @param {Needs} folder
 */
export const runsInNpmTest = ({ installs }) => !('oldest' in installs || 'newest' in installs);

/** @param {string} name */
export function folderNamed(name) {
  const folder = FOLDERS.find((one) => one.name === name);
  if (folder) return folder;
  throw new Error(
    `No folder is named ${name}. Use any of: ${FOLDERS.map((one) => one.name).join(', ')}.`,
  );
}

/**
 * All that these folders want in one install. They share it, so they must agree on each version.
 *
 * @param {Needs[]} folders
 * @param {string} install
 * @param {Record<string, string>} packages What the install has already.
 */
export function packagesFor(folders, install, packages) {
  const all = { ...packages };
  for (const { path, installs } of folders) {
    for (const [name, range] of Object.entries(installs[install] ?? {})) {
      if ((all[name] ?? range) !== range)
        throw new Error(
          `${path} wants ${name} ${range} in "${install}", which has ${all[name]}. Make them agree.`,
        );
      all[name] = range;
    }
  }
  return all;
}

/** @param {Record<string, string>} packages */
export const asLatest = (packages) =>
  Object.fromEntries(Object.keys(packages).map((name) => [name, 'latest']));

/** The cells of the manual's table. The versions are those of the first package that a folder names. */
export function libraryRows() {
  return FOLDERS.flatMap(({ library, name, installs }) => {
    if (!library) return [];
    const versions = Object.values(installs)
      .map((packages) => String(Object.values(packages)[0]).replace(/^[~^]/, ''))
      .toSorted((a, b) => a.localeCompare(b, 'en', { numeric: true }));
    return [[library, `\`${name}\``, [...new Set([versions[0], versions.at(-1)])].join(' to ')]];
  });
}
