import { start } from './apps';

/** Starts the built sample. Sentry instruments a package as it is loaded, which a bundle would hide. */
export async function sample(env: Record<string, string>, main = 'main') {
  const folder = env.SENTRY_DSN ? 'dist/apps/api' : 'build/sample';
  const app = await start([process.execPath, `${folder}/${main}.js`], {
    ready: 'Listening on',
    env: { PORT: '0', ...env },
  });
  const [, url] = await app.waitForOutput(/Listening on (\S+)/);
  return Object.assign(app, { url });
}

/**
 * Starts a job that waits for a table lock, as does any new order, so that both are in flight for
 * exactly as long as the spec wants. Returns a function that lets them go.
 */
export async function holdJob(app, { sql, queue }) {
  await sql("INSERT INTO orders (item) VALUES (' ')");
  await sql('BEGIN; LOCK orders IN SHARE MODE');
  await queue('summaries').add('summarise', { orderId: 1 });
  await app.waitForOutput('Summarising order 1');
  return () => sql('COMMIT');
}
