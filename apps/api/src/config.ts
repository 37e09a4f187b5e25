const { env } = process;

export const config = {
  host: env.HOST ?? '127.0.0.1',
  port: Number(env.PORT ?? 3000),
  /** Of the worker, which has no other port. */
  probesPort: env.PROBES_PORT ?? 9000,
  useFastify: env.HTTP_ADAPTER === 'fastify',
  databaseUrl: env.DATABASE_URL ?? 'postgres://postgres@127.0.0.1:5432/postgres',
  redisUrl: env.REDIS_URL ?? 'redis://127.0.0.1:6379',
  /** Starts every key and channel, so that several deployments can share one Redis. */
  redisPrefix: env.REDIS_PREFIX ?? 'api',
  sentryDsn: env.SENTRY_DSN,
  jobAttempts: Number(env.JOB_ATTEMPTS ?? 1),
  requestsPerMinute: Number(env.REQUESTS_PER_MINUTE ?? 6_000),
  /** How long the stand-ins for outside services take. */
  latencyMs: {
    payment: Number(env.PAYMENT_MS ?? 200),
    mail: Number(env.MAIL_MS ?? 200),
    model: Number(env.MODEL_MS ?? 2_000),
    mirror: Number(env.MIRROR_MS ?? 20),
    totals: Number(env.TOTALS_MS ?? 100),
  },
};
