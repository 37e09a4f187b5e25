import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { resolveSettings } from '../libs/shutdown/src/options/settings';

const read = (path: string) => readFileSync(path, 'utf8');
const toEnv = (list: { name: string; value: string }[]) =>
  Object.fromEntries(list.map(({ name, value }) => [name, value]));

function podIn(path: string) {
  const pod = parse(read(path)).spec.template.spec;
  return { seconds: pod.terminationGracePeriodSeconds, env: toEnv(pod.containers[0].env) };
}

const RECIPES = {
  Compose() {
    const { stop_grace_period, environment } = parse(read('docker-compose.yml')).services.api;
    return { seconds: Number(/^(\d+)s$/.exec(stop_grace_period)[1]), env: environment };
  },
  Kubernetes: () => podIn('deploy/kubernetes.yaml'),
  'Kubernetes worker': () => podIn('deploy/kubernetes-worker.yaml'),
  ECS() {
    const [container] = JSON.parse(read('deploy/ecs-task-definition.json')).containerDefinitions;
    return { seconds: container.stopTimeout, env: toEnv(container.environment) };
  },
  systemd() {
    const unit = read('deploy/api.service');
    const env = Object.fromEntries(
      [...unit.matchAll(/^Environment=(\w+)=(.*)$/gm)].map((match) => match.slice(1)),
    );
    return { seconds: Number(/^TimeoutStopSec=(\d+)$/m.exec(unit)[1]), env };
  },
};

it.each(Object.keys(RECIPES))(
  'the %s window exceeds the grace and margin that its file gives the app',
  (platform) => {
    const { seconds, env } = RECIPES[platform]();
    const { graceMs, forceExitMarginMs } = resolveSettings({}, env);
    expect(graceMs).toBe(Number(env.SHUTDOWN_GRACE_MS));
    expect(seconds * 1_000).toBeGreaterThan(graceMs + forceExitMarginMs);
  },
);
