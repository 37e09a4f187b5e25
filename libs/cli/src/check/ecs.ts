import type { Container, Written } from './model.js';
import { listCommand } from './words.js';
import type { Value } from './yaml-value.js';

const DEFAULT_WINDOW_MS = 30_000;
const MAX_ON_FARGATE_SECONDS = 120;

/** A task definition, bare or as the AWS CLI prints it. Any other document has no containers. */
export function readEcs(document: Value): Container[] {
  const task = document.get('taskDefinition').exists ? document.get('taskDefinition') : document;
  const isFargate = task
    .get('requiresCompatibilities')
    .items.some(({ text }) => text === 'FARGATE');
  const misplaced = [task, document]
    .map((one) => one.get('stopTimeout'))
    .find(({ exists }) => exists);
  return task.get('containerDefinitions').items.map((container): Container => {
    const given = container.get('stopTimeout');
    const seconds = Number(given.text);
    const variables = new Map<string, Written<string | undefined>>();
    for (const entry of [...container.get('environment').items, ...container.get('secrets').items])
      variables.set(entry.get('name').text ?? '', { value: entry.get('value').text, at: entry.at });
    return {
      platform: 'ECS',
      name: container.get('name').text ?? '',
      at: container.at,
      imageName: container.get('image').text,
      entrypoint: listCommand('"entryPoint"', container.get('entryPoint')),
      command: listCommand('"command"', container.get('command')),
      variables,
      hasHiddenVariables: container.get('environmentFiles').items.length > 0,
      window: {
        setting: 'stopTimeout',
        at: given.at,
        isDefault: !given.exists,
        ms: !given.exists ? DEFAULT_WINDOW_MS : seconds >= 0 ? seconds * 1_000 : 'unknown',
        misplacedAt: misplaced?.at,
        maxSeconds: isFargate ? MAX_ON_FARGATE_SECONDS : undefined,
        write: (wanted) => `"stopTimeout": ${wanted}`,
      },
    };
  });
}
