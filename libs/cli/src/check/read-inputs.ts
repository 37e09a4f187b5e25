// Turns the paths that were given into containers.
import { statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, normalize, relative } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { baseOf, isCompose, overrideOf, readCompose } from './compose.js';
import { readImage } from './dockerfile.js';
import { readEcs } from './ecs.js';
import {
  decode,
  isComposeName,
  isDockerfileName,
  isFile,
  MAX_BYTES,
  readText,
  search,
} from './files.js';
import { objectsIn, readKubernetes } from './kubernetes.js';
import { Refusal, type Container } from './model.js';
import { parseDocuments, type Value } from './yaml-value.js';

const STANDARD_INPUT = 'standard input';
const HAS_CONTAINERS = /\bcontainerDefinitions\b|^\s*"?containers"?\s*:|^kind:\s*ConfigMap/m;
const HELM_ACTION = /\{\{-?\s*[^}]*(\.(Values|Release|Chart)\b|\b(include|template) ")/;

/** The folders above a file, from its own to the current one. */
function foldersAbove(file: string): string[] {
  const folder = dirname(file);
  const isInside = !isAbsolute(relative('.', folder)) && !relative('.', folder).startsWith('..');
  return isInside && relative('.', folder) !== '' ? [folder, ...foldersAbove(folder)] : [folder];
}

function refuseHelm(file: string, text: string): void {
  if (!HELM_ACTION.test(text) || /^# Source: /m.test(text)) return;
  const chart = foldersAbove(file).find((folder) => isFile(join(folder, 'Chart.yaml'))) ?? 'CHART';
  throw new Refusal(
    `${file} is a Helm template. Render it first: helm template ${chart} | nestjs-drain check -`,
  );
}

export class Inputs {
  readonly refusals: string[] = [];
  readonly skipped: string[] = [];
  private readonly dockerfiles: Container[] = [];
  private readonly documents: Value[] = [];
  private readonly read = new Set<string>();

  async add(path: string): Promise<void> {
    if (path === '-') {
      const bytes = await buffer(process.stdin);
      return this.attempt(() => this.addText(STANDARD_INPUT, decode(STANDARD_INPUT, bytes), true));
    }
    if (isFile(path) || !statSync(path, { throwIfNoEntry: false })?.isDirectory())
      return this.attempt(() => this.addText(normalize(path), readText(path), true));
    for (const file of search(path, this.skipped)) this.attempt(() => this.addFound(file));
  }

  /** Runs `act`, and notes a refusal in place of throwing it, so that the other files are still checked. */
  attempt(act: () => void): void {
    try {
      act();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!this.refusals.includes(error.message)) this.refusals.push(error.message);
    }
  }

  containers(): Container[] {
    const { documents } = this;
    const composes = documents.filter(isCompose);
    // A file that is merged with another is checked as a part of that one.
    const overrides = new Set(composes.map(({ at }) => overrideOf(at.file)));
    const bases = new Set(
      composes.filter(({ at }) => !overrides.has(at.file)).map((one) => baseOf(one.at.file, one)),
    );
    const all: Container[] = [];
    for (const document of composes.filter(
      ({ at }) => !overrides.has(at.file) && !bases.has(at.file),
    ))
      this.attempt(() => all.push(...readCompose(document)));
    const built = new Set(all.map(({ image }) => image && relative('.', image.at.file)));
    return [
      ...all,
      ...readKubernetes(documents.flatMap(objectsIn)),
      ...documents.flatMap(readEcs),
      ...this.dockerfiles.filter(({ at }) => !built.has(relative('.', at.file))),
    ];
  }

  /** Most YAML and JSON files of a project describe no deployment, and are not parsed. */
  private addFound(file: string): void {
    const isNamed = isDockerfileName(file) || isComposeName(file);
    if (!isNamed && statSync(file).size > MAX_BYTES)
      return void this.skipped.push(`${file}, which is too large`);
    const text = readText(file);
    if (isNamed || HAS_CONTAINERS.test(text) || /^services:\s*\n[^]*^\s+(image|build):/m.test(text))
      this.addText(file, text, false);
  }

  private addText(file: string, text: string, wasNamed: boolean): void {
    if (this.read.has(file)) return;
    this.read.add(file);
    if (
      isDockerfileName(file) ||
      (wasNamed &&
        !/\.(ya?ml|json)$/i.test(file) &&
        /^FROM\s+\S/im.test(text) &&
        !/^(kind|services):/m.test(text))
    ) {
      // Nothing says where it is built from, so each folder up to the current one is tried.
      const image = readImage(file, text, foldersAbove(file));
      return void this.dockerfiles.push({
        platform: 'Dockerfile',
        name: basename(file),
        at: image.at,
        image,
        variables: new Map(),
      });
    }
    refuseHelm(file, text);
    const documents = parseDocuments(file, text);
    const isKnown = (one: Value): boolean =>
      isCompose(one) || objectsIn(one).length > 0 || readEcs(one).length > 0;
    if (wasNamed && !documents.some(isKnown))
      throw new Refusal(
        `${file} is no Dockerfile, Compose file, Kubernetes manifest or ECS task definition.`,
      );
    this.documents.push(...documents);
  }
}
