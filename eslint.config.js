import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';
import { imports } from './scripts/import-rules.js';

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
    plugins: { imports },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      'imports/layers': 'error',
      'imports/no-circle': 'error',
      'no-cond-assign': ['error', 'always'],
      'no-multi-assign': 'error',
      'no-sequences': ['error', { allowInParentheses: false }],
    },
  },
);
