// @ts-check
import { build } from 'esbuild';

/** CommonJS packages expect these, which an ESM bundle lacks. */
const BANNER = `import { createRequire as createBundleRequire } from 'node:module';
const require = createBundleRequire(import.meta.url);
const __dirname = import.meta.dirname, __filename = import.meta.filename;`;

/** Nest loads these only on demand, and they are not installed. */
const ABSENT =
  'class-validator class-transformer @fastify/static @fastify/view @fastify/multipart @grpc/* ' +
  'kafkajs mqtt nats @nats-io/* amqp* pg-native expo-sqlite ' +
  '@mikro-orm/* @nestjs/mongoose @nestjs/sequelize @nestjs/axios';

/**
 * Bundles compiled fixtures with the packages that they import.
 *
 * @param {import('esbuild').BuildOptions} options
 */
export function bundle({ external = [], ...options }) {
  return build({
    bundle: true,
    format: 'esm',
    platform: 'node',
    logLevel: 'error',
    // Without this, the paths of tsconfig.json would lead to the library's source, not to its build.
    tsconfigRaw: {},
    banner: { js: BANNER },
    external: [...ABSENT.split(' '), ...external],
    ...options,
  });
}
