// `npm run test:ecosystem` runs its own specs, and the rows that are meant for it in the shared ones.
const SUITES = {
  core: '(?<!test/(ecosystem|brokers)/.*)',
  ecosystem: 'test/(ecosystem/.*|restarts|twin/twin)',
  brokers: 'test/brokers/.*',
};

export default {
  roots: ['libs', 'test'],
  testRegex: `${SUITES[process.env.DRAIN_SUITE ?? 'core']}\\.spec\\.ts$`,
  globalSetup: './test/support/build-fixtures.js',
  testTimeout: 60_000,
  // Most specs wait for the processes that they start.
  maxWorkers: 5,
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
