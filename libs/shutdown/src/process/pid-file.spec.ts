import { createHash } from 'node:crypto';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import * as net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { takePidFile } from './pid-file';

/** Resolves when the next client socket of this process has closed. */
const nextProbe = () =>
  new Promise((resolve) => {
    const onSocket = ({ socket }) => {
      unsubscribe('net.client.socket', onSocket);
      socket.on('close', resolve);
    };
    subscribe('net.client.socket', onSocket);
  });

(process.platform === 'linux' ? describe : describe.skip)(
  'a start beside one that has taken the lock, and does not listen yet',
  () => {
    let folder, path, lock;
    beforeEach(() => {
      folder = realpathSync(mkdtempSync(join(tmpdir(), 'pid-file-')));
      path = join(folder, 'app.pid');
      writeFileSync(path, '999999\n');
      const hash = createHash('sha256').update(path).digest('hex');
      lock = net._createServerHandle(`\0nestjs-drain-${hash}`.padEnd(108, '-'), -1, -1);
    });
    afterEach(() => rmSync(folder, { recursive: true }));

    it('is refused by the pid of that one, and not by the stale pid', async () => {
      const refusal = takePidFile(path).catch((error) => error.message);
      await nextProbe();
      writeFileSync(path, '4242\n');
      const holder = net.createServer((socket) => socket.destroy()).listen(lock);

      const message = await refusal;
      holder.close();
      expect(message).toContain('held by a running instance (pid 4242)');
    });

    it('takes the file if that one dies', async () => {
      const taken = takePidFile(path);
      await nextProbe();
      lock.close();

      const release = await taken;
      expect(readFileSync(path, 'utf8')).toBe(`${process.pid}\n`);
      release();
    });
  },
);
