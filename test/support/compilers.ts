// The ways in which an app's classes, or those of its packages, reach Node.
import { transformSync as swc } from '@swc/core';
import { transformSync as esbuild } from 'esbuild';
import ts from 'typescript';

const tsc = (target: ts.ScriptTarget) => (source: string) =>
  ts.transpile(source, { target, downlevelIteration: true, ignoreDeprecations: '6.0' });
const swcFor = (target: 'es5' | 'es2015' | 'es2022') => (source: string) =>
  swc(source, { jsc: { target }, isModule: false }).code;

export const COMPILERS = {
  'no compiler': (source: string) => source,
  'tsc for ES5': tsc(ts.ScriptTarget.ES5),
  'tsc for ES2015': tsc(ts.ScriptTarget.ES2015),
  'tsc for ES2017': tsc(ts.ScriptTarget.ES2017),
  'tsc for ES2022': tsc(ts.ScriptTarget.ES2022),
  'SWC for ES5': swcFor('es5'),
  'SWC for ES2015': swcFor('es2015'),
  'SWC for ES2022': swcFor('es2022'),
  'esbuild for ES2016': (source: string) => esbuild(source, { target: 'es2016' }).code,
  'esbuild for ES2016, minified': (source: string) =>
    esbuild(source, { target: 'es2016', minify: true }).code,
};

const compiled = new Map<string, string>();

/** Compiles a class named `Service` with these members. They can use the values in `scope` by name. */
export function compileClass(compiler: string, members: string, scope: object = {}) {
  const key = compiler + members;
  if (!compiled.has(key)) compiled.set(key, COMPILERS[compiler](`class Service { ${members} }`));
  const build = new Function(...Object.keys(scope), `${compiled.get(key)}; return Service;`);
  return build(...Object.values(scope)) as new () => { run(...args: unknown[]) };
}
