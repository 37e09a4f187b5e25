import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Refusal } from './model.js';

export const MAX_BYTES = 5_000_000;

const FOR_DEVELOPMENT =
  /(^|[._-])(dev|development|devcontainer|local|debug|tests?|testing|e2e|ci|fixtures?|examples?)([._-]|$)/i;
const NOT_THE_PROJECTS =
  /^(node_modules|vendor|dist|coverage|\.(git|github|yarn|next|cache|terraform))$/;

export const isDockerfileName = (path: string): boolean =>
  /^(docker|container)file([._-].+)?$|\.dockerfile$/i.test(basename(path)) &&
  !/\.(dockerignore|md|[jt]s)$/.test(path);

export const isComposeName = (path: string): boolean =>
  /^(docker-)?compose([._-].+)?\.ya?ml$/i.test(basename(path));

export const isFile = (path: string): boolean => {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
};

/** Drops a byte order mark, and makes line ends plain. */
export function decode(name: string, bytes: Uint8Array): string {
  if (bytes.length > MAX_BYTES) throw tooLarge(name);
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}

const tooLarge = (name: string): Refusal =>
  new Refusal(
    `${name} is larger than the limit of ${MAX_BYTES / 1e6} MB. Give only the app's own part.`,
  );

export function readText(path: string): string {
  if (!isFile(path)) throw new Refusal(`${path} is not there, or is no file. Check the path.`);
  if (statSync(path).size > MAX_BYTES) throw tooLarge(path);
  try {
    return decode(path, readFileSync(path));
  } catch (error) {
    throw new Refusal(`${path} cannot be read (${(error as NodeJS.ErrnoException).code}).`);
  }
}

/** The files under a folder that may describe a deployment. It follows no link to a folder, and leaves out those for development. */
export function search(folder: string, skipped: string[]): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .toSorted((a, b) => a.name.localeCompare(b.name))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      const isDevelopment = FOR_DEVELOPMENT.test(entry.name);
      if (entry.isDirectory())
        return isDevelopment || NOT_THE_PROJECTS.test(entry.name) ? [] : search(path, skipped);
      const isNamed = isDockerfileName(path) || isComposeName(path);
      if (isDevelopment && isNamed) skipped.push(`${path}, which is for development or tests`);
      const isData = /(?<![.-]lock)\.(ya?ml|json)$/i.test(entry.name);
      return !isDevelopment && (isNamed || isData) && isFile(path) ? [path] : [];
    });
}
