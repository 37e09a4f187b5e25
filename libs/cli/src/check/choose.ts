// Which containers are the app's.
import { posix } from 'node:path';
import { GRACE_VARIABLE, type Container } from './model.js';
import type { End } from './trail.js';

/** Stores, proxies and sidecars, by a word in the name of their image. */
const NOT_APPS = new RegExp(
  `(^|[/_-])(${(
    'postgres postgresql postgis pgvector timescaledb pgbouncer pgadmin4 mysql mariadb mongo mongodb mssql cockroach clickhouse ' +
    'redis valkey dragonfly memcached rabbitmq kafka zookeeper redpanda nats mosquitto temporalio elasticsearch opensearch kibana ' +
    'meilisearch typesense minio localstack keycloak adminer mailhog mailpit maildev nginx caddy traefik haproxy envoy proxyv2 ' +
    'cloudflared cloud-sql-proxy gce-proxy oauth2-proxy fluent-bit fluentd datadog otel opentelemetry-collector jaegertracing ' +
    'xray-daemon cloudwatch-agent prom prometheus grafana exporter certbot watchtower busybox vault'
  ).replaceAll(' ', '|')})([/_-]|$)`,
);

export interface Candidate {
  readonly container: Container;
  readonly ends: readonly End[];
}

const repositoryOf = ({ imageName }: Container): string | undefined =>
  imageName?.replace(/@.*/, '').replace(/:[^/]*$/, '');

function isKnownOther(container: Container): boolean {
  return (
    !container.image && NOT_APPS.test(repositoryOf(container)?.replace(/^[^/]*\.[^/]*\//, '') ?? '')
  );
}

function showsNode({ container, ends }: Candidate): boolean {
  if (container.variables.has(GRACE_VARIABLE) || container.image?.variables.has(GRACE_VARIABLE))
    return true;
  if (ends.some(({ kind }) => kind !== 'other')) return true;
  return container.image?.isNodeImage ?? posix.basename(repositoryOf(container) ?? '') === 'node';
}

/** `undecided` are those that may be the app's, on a platform where none could be chosen. */
export function chooseApps(all: readonly Candidate[]): {
  apps: Candidate[];
  undecided: Candidate[];
} {
  const sure = all.filter(showsNode);
  const images = new Set(sure.map(({ container }) => repositoryOf(container)).filter(Boolean));
  const apps = all.filter((one) => sure.includes(one) || images.has(repositoryOf(one.container)));
  const undecided: Candidate[] = [];
  for (const platform of ['Compose', 'Kubernetes', 'ECS']) {
    const own = all.filter(({ container }) => container.platform === platform);
    if (own.some((one) => apps.includes(one))) continue;
    // One whose Dockerfile shows another program is not the app either.
    const left = own.filter(
      ({ container, ends }) => !isKnownOther(container) && !(container.image && ends.length > 0),
    );
    const isOneApp =
      new Set(left.map(({ container }) => repositoryOf(container) ?? container.name)).size === 1;
    (isOneApp ? apps : undecided).push(...left);
  }
  return { apps: all.filter((one) => apps.includes(one)), undecided };
}
