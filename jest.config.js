import { FOLDERS, runsInNpmTest } from './scripts/needs.js';

const shared = {
  testRegex: '\\.spec\\.ts$',
  transform: {
    '\\.[jt]s$': [
      '@swc/jest',
      {
        jsc: {
          target: 'es2022',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true },
        },
        module: { type: 'commonjs' },
      },
    ],
  },
  // Nest 12 is ESM only.
  transformIgnorePatterns: ['/node_modules/(?!@nestjs/)'],
  moduleNameMapper: {
    '^nestjs-drain$': '<rootDir>/libs/shutdown/src',
    '^nestjs-drain/testing$': '<rootDir>/libs/testing/src',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
};

// These need packages that only `npm run test:integration` installs.
const needInstall = FOLDERS.filter((folder) => !runsInNpmTest(folder)).map(
  ({ path }) => `<rootDir>/${path}/`,
);

// These send traffic at a fixed rate, which an app that is starved of CPU cannot serve. So
// `npm run test:traffic` gives them the machine to themselves.
const RUN_ALONE = '<rootDir>/test/(chaos|rolling-deploy).spec.ts';

export default {
  testTimeout: 60_000,
  // Most specs wait for the processes that they start.
  maxWorkers: 5,
  projects: [
    // These need no build and no server.
    {
      ...shared,
      displayName: 'unit',
      roots: ['libs/kit', 'libs/shutdown', 'libs/cli', 'libs/testing'],
    },
    {
      ...shared,
      displayName: 'processes',
      roots: ['libs/integrations', 'test'],
      globalSetup: './test/support/build-fixtures.js',
      testPathIgnorePatterns: [RUN_ALONE, ...(process.env.DRAIN_INSTALL ? [] : needInstall)],
    },
  ],
};
