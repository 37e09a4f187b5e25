// Deploys the busy sample twice, without and with ShutdownModule, and shows what survived.
import { execFile } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { Queue } from 'bullmq';
import { freePort } from './free-port.js';
import { createScratch } from './scratch.js';

const COLUMN = 57;
const SETTINGS = { SHUTDOWN_DELAY_MS: '1000', PAYMENT_MS: '300', MODEL_MS: '1500' };

async function drill(main, env) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const args = [
    'dist/esm/drill/src/main.js',
    'drill',
    '--url',
    `${url}/orders`,
    '--ready',
    `${url}/livez`,
  ];
  args.push('--body', '{"item":"tea"}', '--rate', '10', '--lag-ms', '500');
  args.push('--', process.execPath, `dist/apps/api/${main}.js`);
  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...SETTINGS, ...env, PORT: port } };
    execFile(process.execPath, args, options, (error, stdout) =>
      stdout ? resolve({ passed: !error, text: stdout.trim() }) : reject(error),
    ).stderr.pipe(process.stderr);
  });
}

async function survivors({ name, sql, env }) {
  const options = { prefix: name, connection: { url: env.REDIS_URL } };
  const [summaries, notices] = [new Queue('summaries', options), new Queue('notices', options)];
  const jobs = await summaries.getJobCounts('completed', 'failed', 'active', 'waiting');
  const followUps = await notices.getJobCountByTypes('completed', 'waiting');
  await Promise.all([summaries.close(), notices.close()]);
  const [{ orders, entries }] = await sql(
    'SELECT (SELECT count(*) FROM orders) AS orders, (SELECT count(*) FROM audit) AS entries',
  );
  return [
    'Afterwards, in PostgreSQL and Redis',
    ...Object.entries({
      'orders written': orders,
      'jobs completed': jobs.completed,
      'jobs left queued': jobs.waiting,
      'jobs failed or cut': jobs.failed + jobs.active,
      'follow-ups queued': followUps,
      'audit entries': `${entries} of ${Number(orders) + jobs.completed}`,
    }).map(([label, value]) => `  ${label.padEnd(20)}${value}`),
  ].join('\n');
}

async function deploy(title, main) {
  console.error(`\n${title}`);
  const scratch = await createScratch();
  try {
    const { passed, text } = await drill(main, scratch.env);
    return { passed, sections: [title, ...text.split('\n\n'), await survivors(scratch)] };
  } finally {
    await scratch.remove();
  }
}

function fit(section) {
  const lines = stripVTControlCharacters(section)
    .replace(/\n {4}(?!Fix)/g, ' ')
    .split('\n');
  return lines.flatMap((line) =>
    line.length < COLUMN
      ? line
      : line.match(/.{1,50}(?:\s|$)/g).map((part, index) => (index ? '    ' : '') + part.trimEnd()),
  );
}

const without = await deploy('WITHOUT ShutdownModule', 'main.stock');
const withModule = await deploy('WITH ShutdownModule', 'main');
const isWide = (process.stdout.columns ?? Infinity) >= 2 * COLUMN;

if (!isWide) console.log(`\n${[...without.sections, ...withModule.sections].join('\n\n')}`);
for (const [index, section] of isWide ? without.sections.entries() : []) {
  const [left, right] = [fit(section), fit(withModule.sections[index])];
  console.log();
  for (let row = 0; row < Math.max(left.length, right.length); row++) {
    console.log(`${(left[row] ?? '').padEnd(COLUMN)}${right[row] ?? ''}`.trimEnd());
  }
}
process.exitCode = withModule.passed ? 0 : 1;
