import { start } from './apps';

/** Starts the built sample. */
export async function sample(env: Record<string, string>, main = 'main') {
  const app = await start([process.execPath, `dist/apps/api/${main}.js`], {
    ready: 'Listening on',
    env: { PORT: '0', ...env },
  });
  const [, url] = await app.waitForOutput(/Listening on (\S+)/);
  return Object.assign(app, { url });
}
