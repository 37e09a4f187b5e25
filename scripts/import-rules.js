// @ts-check
// The ESLint rules for who may import whom. Imports of types count too.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import ts from 'typescript';
import { ROOT } from './run.js';

/** A folder of libs/shutdown/src imports only from the rows below its own. The empty name is the top level. */
const LAYERS = [
  [''],
  ['app'],
  ['servers', 'resumable'],
  ['discovery', 'tracking'],
  ['nest', 'process'],
  ['support', 'options'],
  ['engine'],
];
/** The other libraries that each may import. */
const LIBRARIES = new Map([
  ['kit', []],
  ['integrations', ['kit']],
  ['shutdown', ['kit']],
  ['testing', ['kit']],
  ['cli', ['kit', 'testing', 'shutdown']],
]);
const PURE_PARTS_OF_KIT = /^libs\/kit\/src\/(contract\/|(clock|limits|wait)\.ts)/;

/** @param {string} path */
function placeOf(path) {
  const [, library = '', ...rest] = path.split('/');
  const inside = library === 'integrations' ? rest : rest.slice(1);
  return { library, folder: inside.length > 1 ? String(inside[0]) : '' };
}

/** @type {(folder: string) => number} */
const rowOf = (folder) => LAYERS.findIndex((row) => row.includes(folder));

/** @type {(from: string, specifier: string) => string} */
const targetOf = (from, specifier) => join(dirname(from), specifier).replace(/\.js$/, '.ts');

/**
 * Why this import is not allowed, if it is not.
 *
 * @param {string} from
 * @param {string} specifier
 * @param {boolean} isType
 */
function objectionTo(from, specifier, isType) {
  if (!from.startsWith('libs/')) return undefined;
  const own = placeOf(from);
  const isEngine = own.library === 'shutdown' && own.folder === 'engine';
  if (!specifier.startsWith('.')) {
    if (isEngine) return 'The engine has no Nest and no I/O.';
    if (own.library === 'cli' || isType || /^(node:|rxjs$|@nestjs\/common$)/.test(specifier))
      return undefined;
    const knowsNest = own.library === 'shutdown' && ['', 'nest'].includes(own.folder);
    return knowsNest && specifier.startsWith('@nestjs/core')
      ? undefined
      : 'The app may not have that package. Import only its types.';
  }

  const target = targetOf(from, specifier);
  const other = placeOf(target);
  if (other.library !== own.library) {
    if (isEngine && !PURE_PARTS_OF_KIT.test(target)) return 'The engine has no Nest and no I/O.';
    const isPublicFace = own.library === 'shutdown' && own.folder === '';
    const allowed = [
      ...(LIBRARIES.get(own.library) ?? []),
      ...(isPublicFace ? ['integrations'] : []),
    ];
    return allowed.includes(other.library)
      ? undefined
      : `This folder may not import from libs/${other.library}.`;
  }
  if (other.folder === own.folder) return undefined;
  if (own.library === 'integrations' && own.folder !== '')
    return 'An integration never imports another. Move what they share to libs/kit.';
  if (own.library === 'shutdown' && rowOf(other.folder) <= rowOf(own.folder))
    return `${own.folder}/ may import only from the layers below it.`;
  return undefined;
}

/** @type {Map<string, string[]>} */
const importsByFile = new Map();

/** @param {string} path */
function importsOf(path) {
  if (!importsByFile.has(path)) {
    const text = existsSync(join(ROOT, path)) ? readFileSync(join(ROOT, path), 'utf8') : '';
    const specifiers = ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);
    importsByFile.set(
      path,
      specifiers.filter((one) => one.startsWith('.')).map((one) => targetOf(path, one)),
    );
  }
  return importsByFile.get(path) ?? [];
}

/**
 * The files through which `start` imports `goal`, if it does.
 *
 * @type {(start: string, goal: string, seen?: Set<string>) => string[] | undefined}
 */
const wayBetween = (start, goal, seen = new Set()) => {
  if (start === goal) return [goal];
  if (seen.has(start)) return undefined;
  seen.add(start);
  for (const next of importsOf(start)) {
    const way = wayBetween(next, goal, seen);
    if (way) return [start, ...way];
  }
  return undefined;
};

/**
 * @param {(from: string, specifier: string, isType: boolean) => string | undefined} check
 * @returns {import('eslint').Rule.RuleModule}
 */
const ruleOf = (check) => ({
  create: (context) => ({
    /** @param {import('eslint').Rule.Node} node */
    'ImportDeclaration, ExportNamedDeclaration[source], ExportAllDeclaration'(node) {
      const { source, importKind, exportKind } = Object(node);
      const isType = (importKind ?? exportKind) === 'type';
      const message = check(relative(ROOT, context.filename), source.value, isType);
      if (message) context.report({ node, message });
    },
  }),
});

export const imports = {
  rules: {
    layers: ruleOf(objectionTo),
    'no-circle': ruleOf((from, specifier) => {
      const way = specifier.startsWith('.')
        ? wayBetween(targetOf(from, specifier), from)
        : undefined;
      return way && `These files import each other in a circle: ${way.join(', ')}.`;
    }),
  },
};
