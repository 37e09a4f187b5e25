import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { startApp } from 'nestjs-drain/testing';
import { freePort } from '../scripts/free-port.js';
import { ensureProgram } from '../scripts/programs.js';

/** HAProxy with retries off, so that it hides no failure. It learns of a shutdown by its checks. */
export async function startHaproxy(ports, checkPath) {
  const folder = mkdtempSync(join(tmpdir(), 'nestjs-drain-haproxy-'));
  const [port, admin, file] = [
    await freePort(),
    join(folder, 'admin'),
    join(folder, 'haproxy.cfg'),
  ];
  writeFileSync(
    file,
    `global
      maxconn 1000
      stats socket ${admin} level admin
    defaults
      mode http
      retries 0
      timeout connect 5s
      timeout check 60s
      timeout client 60s
      timeout server 60s
    listen api
      bind 127.0.0.1:${port}
      balance roundrobin
      option httpchk GET ${checkPath}
      http-check expect status 200
      ${ports.map((target) => `server ${target} 127.0.0.1:${target} check inter 200ms fall 2 rise 1`).join('\n')}
`,
  );
  const url = `http://127.0.0.1:${port}`;
  const proxy = await startApp([ensureProgram('haproxy'), '-db', '-f', file], {
    ready: url + checkPath,
  });

  return {
    url,
    /** HAProxy has no event for this, so it is asked. */
    async untilUp(target) {
      for (let check = 0; check < 1_500; check++) {
        const stats = await text(connect(admin).end('show stat\n'));
        if (new RegExp(`^api,${target},.*,UP,.*,L7OK,`, 'm').test(stats)) return;
        await sleep(20);
      }
      throw new Error(`HAProxy never saw port ${target} come up`);
    },
    /** Takes a server out, or puts it back, as a platform does when it stops or starts an instance. */
    setState: (target, state) =>
      text(connect(admin).end(`set server api/${target} state ${state}\n`)),
    stop: () => proxy.kill().then(() => rmSync(folder, { recursive: true })),
  };
}
