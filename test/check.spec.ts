// `nestjs-drain check`, as a user runs it. test/start-commands proves its verdicts on start commands.
import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { check, project, runCheck } from './support/check';

const checkFiles = (files: Record<string, string>, ...args: string[]) =>
  check(args, { cwd: project(files) });

const NODE = ['node', 'dist/main.js'];
const dockerfile = (...lines: string[]) =>
  ['FROM node:22', 'WORKDIR /app', 'COPY . .', ...lines, ''].join('\n');
const manifest = (scripts: object) => JSON.stringify({ scripts }, null, 2);
const compose = (api: object, others = {}) => stringify({ services: { api, ...others } });

function deployment(pod: object = {}, container: object = {}, ...sidecars: object[]) {
  const containers = [{ name: 'api', image: 'shop/api', command: NODE, ...container }, ...sidecars];
  const spec = { template: { spec: { ...pod, containers } } };
  return stringify({ apiVersion: 'apps/v1', kind: 'Deployment', spec });
}

describe('the window', () => {
  const grace = (value: string) => ({ env: [{ name: 'SHUTDOWN_GRACE_MS', value }] });
  const preStop = { lifecycle: { preStop: { exec: { command: ['sleep', '5'] } } } };

  it.each([
    ['the default of Kubernetes', {}, {}, 0],
    ['exactly the grace and the margin', { terminationGracePeriodSeconds: 27 }, {}, 1],
    ['a second more', { terminationGracePeriodSeconds: 28 }, {}, 0],
    ['the default, less a preStop sleep', {}, preStop, 1],
    ['the default, with a longer grace', {}, grace('60000'), 1],
  ])('is judged at %s', (_title, pod, container, code) => {
    expect(check(['-'], { input: deployment(pod, container) }).code).toBe(code);
  });

  it('takes SHUTDOWN_GRACE_MS before --grace-ms, as the app does', () => {
    const args = ['-', '--grace-ms', '60000'];
    expect(check(args, { input: deployment() }).code).toBe(1);
    expect(check(args, { input: deployment({}, grace('20000')) }).code).toBe(0);
  });

  it('is only a note if the grace comes from a Secret', () => {
    const env = [
      { name: 'SHUTDOWN_GRACE_MS', valueFrom: { secretKeyRef: { name: 'a', key: 'b' } } },
    ];
    const { code, findings } = check(['-'], { input: deployment({}, { env }) });
    expect([code, findings[0].subject, findings[0].level]).toEqual([0, 'window', 'note']);
  });

  it('is only a note if a Secret may set the grace, unless the container sets its own', () => {
    const envFrom = [{ secretRef: { name: 'a' } }];
    const levelOf = (container) =>
      check(['-'], { input: deployment({}, container) }).findings[0].level;
    expect(levelOf({ envFrom })).toBe('note');
    expect(levelOf({ envFrom, ...grace('20000') })).toBe('pass');
  });

  it("fails at Compose's default, and passes with the advised line in an override file", () => {
    const files = { 'compose.yaml': compose({ image: 'shop/api', command: NODE }) };
    const [{ file, fixes }] = checkFiles(files).failures;
    expect([file, fixes[0].text]).toEqual(['compose.yaml', 'stop_grace_period: 30s']);
    const override = `services:\n  api:\n    ${fixes[0].text}\n`;
    expect(checkFiles({ ...files, 'compose.override.yaml': override }).code).toBe(0);
  });

  it.each([
    ['an env_file', { env_file: 'app.env' }, ''],
    ["the image's ENV", {}, 'ENV SHUTDOWN_GRACE_MS=5000'],
  ])('reads the grace from %s', (_title, service, line) => {
    const { code } = checkFiles({
      'compose.yaml': compose({ build: '.', ...service }),
      Dockerfile: dockerfile(line, `CMD ${JSON.stringify(NODE)}`),
      'app.env': 'SHUTDOWN_GRACE_MS=5000\n',
    });
    expect(code).toBe(0);
  });

  it("fails a stopTimeout outside ECS's container definition", () => {
    const containerDefinitions = [{ name: 'api', image: 'shop/api', command: NODE }];
    const input = JSON.stringify({ taskDefinition: { stopTimeout: 60, containerDefinitions } });
    expect(check(['-'], { input }).failures[0].message).toContain('container definition');
  });
});

describe('a start command', () => {
  const files = {
    Dockerfile: dockerfile('ENTRYPOINT ["./entry.sh"]', 'CMD ["npm", "run", "start:prod"]'),
    'entry.sh': '#!/bin/sh\nset -e\nexec "$@"\n',
    'package.json': manifest({ 'start:prod': 'node dist/main' }),
  };

  it('is followed through scripts, and fails on the line that is at fault', () => {
    const [{ file, line, chain, fixes }] = checkFiles(files).failures;
    expect([file, line]).toEqual(['package.json', 3]);
    expect(chain.map(({ command }) => command)).toEqual([
      './entry.sh npm run start:prod',
      'npm run start:prod',
      'node dist/main',
    ]);
    expect(fixes.map(({ text }) => text)).toContain('"start:prod": "exec node dist/main"');
  });

  it('is advised to be node itself first, and never exec under Yarn 1', () => {
    const { failures } = checkFiles({ ...files, Dockerfile: dockerfile('CMD yarn start:prod') });
    expect(failures[0].fixes[0].text).toBe('CMD ["node", "dist/main"]');
    expect(failures[0].fixes.map(({ text }) => text).join()).not.toContain('exec node');
  });

  it("is that of the stage which Compose's target names", () => {
    const Dockerfile = 'FROM node:22 AS slim\nCMD ["node", "a.js"]\nFROM slim\nCMD node a.js\n';
    const codeWith = (build: object) =>
      checkFiles({ Dockerfile, 'compose.yaml': compose({ build, stop_grace_period: '30s' }) }).code;
    expect([codeWith({ context: '.' }), codeWith({ context: '.', target: 'slim' })]).toEqual([
      1, 0,
    ]);
  });

  it('is a note, and no pass, where its script is not found', () => {
    const { code, findings } = checkFiles({ Dockerfile: dockerfile('CMD ["npm", "start"]') });
    expect([code, findings.map(({ level }) => level)]).toEqual([0, ['note', 'note']]);
  });

  it.each([
    ['CRLF', (text: string) => text.replaceAll('\n', '\r\n')],
    ['a byte order mark', (text: string) => `\uFEFF${text}`],
    [
      'lower-case instructions',
      (text: string) => text.replace(/^[A-Z]+ /gm, (word) => word.toLowerCase()),
    ],
  ])('gives the same result with %s', (_title, save) => {
    const saved = {
      ...files,
      Dockerfile: save(files.Dockerfile),
      'package.json': save(files['package.json']),
    };
    expect(checkFiles(saved)).toEqual(checkFiles(files));
  });
});

describe("the app's container", () => {
  it('is told from stores and sidecars, which are listed', () => {
    const input = `---\n---\n${deployment({}, { command: undefined }, { name: 'proxy', image: 'envoyproxy/envoy' })}`;
    const { findings, skipped } = check(['-'], { input });
    expect([findings[0].container, skipped]).toEqual(['api', [expect.stringContaining('proxy')]]);
  });

  it('must be chosen where several may be it', () => {
    const files = {
      'compose.yaml': compose({ image: 'shop/api' }, { web: { image: 'shop/web' } }),
    };
    expect(checkFiles(files)).toMatchObject({
      code: 2,
      refusals: [expect.stringMatching(/api.*web/)],
    });
    expect(checkFiles(files, '--container', 'api').code).toBe(1);
    expect(checkFiles(files, '--container', 'apl').code).toBe(2);
  });

  it('is not looked for among dependencies and files for development', () => {
    const broken = dockerfile('CMD node a.js');
    const Dockerfile = dockerfile(`CMD ${JSON.stringify(NODE)}`);
    const files = { Dockerfile, 'Dockerfile.dev': broken, 'node_modules/a/Dockerfile': broken };
    expect(checkFiles(files).code).toBe(0);
  });
});

const aliases = Array.from(
  { length: 12 },
  (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`,
);

it.each([
  ['broken YAML', { 'compose.yaml': 'services: [\n' }, /compose\.yaml/],
  ['a file that is too large', { 'compose.yaml': '#'.repeat(5_000_001) }, /compose\.yaml.*5 MB/],
  [
    'aliases that explode',
    { 'compose.yaml': ['a0: &a0 [1]', ...aliases].join('\n') },
    /compose\.yaml.*alias/,
  ],
  [
    'a Helm template',
    { 'api.yaml': 'kind: Deployment\nspec:\n  {{- include "pod" . }}\n' },
    /helm template/,
  ],
  [
    'a loop of scripts',
    {
      Dockerfile: dockerfile('CMD ["npm", "start"]'),
      'package.json': manifest({ start: 'npm run b', b: 'npm start' }),
    },
    /package\.json.*loop/,
  ],
])('refuses %s by name', (_title, files, message) => {
  const { code, refusals } = checkFiles(files, Object.keys(files)[0]);
  expect([code, refusals]).toEqual([2, [expect.stringMatching(message)]]);
});

it("prints no variable's value", () => {
  const cwd = project({
    'compose.yaml': compose({ build: '.', environment: { TOKEN: 'hunter1' } }),
    Dockerfile: dockerfile('ENV KEY=hunter2', 'CMD PASSWORD=hunter3 node dist/main.js'),
  });
  for (const args of [[], ['--json']]) {
    const { status, stdout, stderr } = runCheck(args, { cwd });
    expect([status, stdout]).toEqual([1, expect.stringContaining('dist/main.js')]);
    expect(stdout + stderr).not.toContain('hunter');
  }
});

describe("the project's own files", () => {
  it('pass, each with its window checked', () => {
    const { code, findings } = check(['deploy', 'docker-compose.yml', 'apps/api/Dockerfile']);
    const windows = findings.filter(
      ({ subject, level }) => subject === 'window' && level === 'pass',
    );
    expect([code, windows.length]).toEqual([0, 4]);
  });

  it('give the app enough time under systemd, which check does not read', () => {
    const unit = readFileSync('deploy/api.service', 'utf8');
    const numberOf = (name: string) => Number(new RegExp(`${name}=(\\d+)`).exec(unit)[1]);
    expect(numberOf('TimeoutStopSec') * 1_000).toBeGreaterThan(
      numberOf('SHUTDOWN_GRACE_MS') + 2_000,
    );
  });
});
