import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

export default defineConfig(
  { ignores: ['dist', 'build'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.ts'], extends: [ts.configs.recommended] },
  {
    files: ['{libs,apps}/**/*.ts'],
    ignores: ['**/*.spec.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  {
    files: ['libs/shutdown/src/engine/*.ts'],
    ignores: ['**/*.spec.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^(?!\\./)', message: 'The engine imports only from itself.' }] },
      ],
    },
  },
);
