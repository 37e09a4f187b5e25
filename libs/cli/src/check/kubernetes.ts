import type { Container, Window, Written } from './model.js';
import { listCommand } from './words.js';
import type { Value } from './yaml-value.js';

const DEFAULT_WINDOW_MS = 30_000;
const SETTING = 'terminationGracePeriodSeconds';
/** A deploy replaces the pods of these. It lets those of a job run to their end. */
const WORKLOADS = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'ReplicaSet',
  'ReplicationController',
  'Rollout',
  'DeploymentConfig',
  'Pod',
];
const SLEEP_UNIT_MS: Record<string, number> = { '': 1_000, s: 1_000, m: 60_000 };

/** `kubectl get` prints several as one list. */
export function objectsIn(document: Value): Value[] {
  const kind = document.get('kind').text;
  if (!kind) return [];
  return kind.endsWith('List') ? document.get('items').items : [document];
}

function preStopOf(container: Value): Window['preStop'] {
  const hook = container.get('lifecycle', 'preStop');
  if (!hook.exists) return undefined;
  const seconds = Number(hook.get('sleep', 'seconds').text);
  if (seconds >= 0) return { value: seconds * 1_000, at: hook.at };
  const command = hook
    .get('exec', 'command')
    .items.map(({ text }) => text)
    .join(' ');
  const sleeps = [...command.matchAll(/\bsleep\s+(\d+(?:\.\d+)?)([sm]?)\b/g)];
  const ms = sleeps.reduce(
    (total, [, amount, unit = '']) => total + Number(amount) * Number(SLEEP_UNIT_MS[unit]),
    0,
  );
  return { value: sleeps.length > 0 ? ms : 'unknown', at: hook.at };
}

function windowOf(pod: Value, container: Value): Window {
  const given = pod.get(SETTING);
  const misplaced = container.get(SETTING);
  const seconds = Number(given.text);
  // A container with no image is a patch of one that is written elsewhere.
  const unset = container.get('image').exists ? DEFAULT_WINDOW_MS : 'unknown';
  return {
    setting: SETTING,
    at: given.at,
    isDefault: !given.exists,
    ms: !given.exists
      ? unset
      : seconds >= 0
        ? seconds * 1_000
        : given.text?.includes('$')
          ? 'unknown'
          : 'invalid',
    preStop: preStopOf(container),
    misplacedAt: misplaced.exists && !given.exists ? misplaced.at : undefined,
    write: (wanted) => `${SETTING}: ${wanted}`,
  };
}

/** A ConfigMap among the files is read. A Secret never is. */
function variablesOf(
  container: Value,
  objects: readonly Value[],
): Pick<Container, 'variables' | 'hasHiddenVariables'> {
  const configMap = (reference: Value): Value | undefined =>
    objects
      .find(
        (one) =>
          one.get('kind').text === 'ConfigMap' &&
          reference.exists &&
          one.get('metadata', 'name').text === reference.get('name').text,
      )
      ?.get('data');
  const variables = new Map<string, Written<string | undefined>>();
  const maps = container
    .get('envFrom')
    .items.map((source) => configMap(source.get('configMapRef')));
  for (const [name, { text, at }] of maps.flatMap((map) => map?.entries ?? []))
    variables.set(name, { value: text, at });
  for (const entry of container.get('env').items) {
    const reference = entry.get('valueFrom', 'configMapKeyRef');
    const { text, at } =
      configMap(reference)?.get(reference.get('key').text ?? '') ?? entry.get('value');
    variables.set(entry.get('name').text ?? '', {
      value: text?.includes('$') ? undefined : text,
      at,
    });
  }
  return { variables, hasHiddenVariables: maps.includes(undefined) };
}

export function readKubernetes(objects: readonly Value[]): Container[] {
  return objects.flatMap((object) => {
    const kind = object.get('kind').text ?? '';
    if (!WORKLOADS.includes(kind)) return [];
    const pod = kind === 'Pod' ? object.get('spec') : object.get('spec', 'template', 'spec');
    return pod.get('containers').items.map((container): Container => ({
      platform: 'Kubernetes',
      name: container.get('name').text ?? '',
      at: container.at,
      imageName: container.get('image').text,
      entrypoint: listCommand('command', container.get('command')),
      command: listCommand('args', container.get('args')),
      window: windowOf(pod, container),
      ...variablesOf(container, objects),
    }));
  });
}
