services:
  redis:
    image: redis:7-alpine
    healthcheck:
      test: ['CMD', 'redis-cli', 'ping']
      interval: 2s

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_PASSWORD: sample
    healthcheck:
      test: ['CMD', 'pg_isready', '-h', '127.0.0.1', '-U', 'postgres']
      interval: 2s
      retries: 15

  api:
    build:
      context: .
      dockerfile: apps/api/Dockerfile
    ports:
      - '127.0.0.1:3000:3000'
    environment:
      REDIS_URL: redis://redis:6379
      DATABASE_URL: postgres://postgres:sample@postgres:5432/postgres
      SHUTDOWN_GRACE_MS: '25000'
    # More than the grace plus the 2 s margin. Docker's default is 10 s.
    stop_grace_period: 30s
    # Compose stops the API first, so both are still there for its drain.
    depends_on:
      redis:
        condition: service_healthy
      postgres:
        condition: service_healthy
