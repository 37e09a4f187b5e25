import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** A folder of the library imports only from the rows below its own. */
const LAYERS = [
  ['app'],
  ['servers', 'integrations', 'resumable'],
  ['discovery', 'tracking'],
  ['nest', 'process'],
  ['support', 'options'],
  ['contract'],
  ['engine'],
];

/** The rule for the files directly in a folder, and the one for those in its subfolders. */
function importsOf(folder, allowed, extra = () => []) {
  return [1, 2].map((depth) => {
    const outside = {
      regex: `^(\\.\\./){${depth}}(?!(${allowed.join('|')})/)`,
      message: `${folder}/ may import only from: ${allowed.join(', ') || 'itself'}.`,
    };
    const nestInternals = {
      regex: '^@nestjs/(?!common$)',
      message: "Only nest/ knows Nest's internals.",
      allowTypeImports: folder === 'integrations',
    };
    const patterns = [outside, ...(folder === 'nest' ? [] : [nestInternals]), ...extra(depth)];
    return {
      files: [`libs/shutdown/src/${folder}/${'*/'.repeat(depth - 1)}*.ts`],
      ignores: ['**/*.{spec,fixture,driver}.ts'],
      rules: { 'no-restricted-imports': ['error', { patterns }] },
    };
  });
}

const noOtherIntegration = (depth) => [
  {
    regex: depth === 1 ? '^\\./' : '^\\.\\./(?!\\.)',
    message: 'An integration never imports another.',
  },
];

export default defineConfig(
  { ignores: ['dist', 'build'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.ts'], extends: [ts.configs.recommended] },
  {
    files: ['{libs,apps}/**/*.ts'],
    ignores: ['**/*.{spec,fixture,driver}.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  LAYERS.flatMap((row, index) =>
    row.map((folder) => importsOf(folder, LAYERS.slice(index + 1).flat())),
  ),
  // These come later, so they replace their folders' rules above.
  importsOf('integrations', ['contract', 'support'], noOtherIntegration),
  importsOf('engine', [], () => [
    { regex: '^[^.]', message: 'The engine has no Nest and no I/O.' },
  ]),
);
