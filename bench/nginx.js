// @ts-check
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApp } from 'nestjs-drain/testing';
import { freePort } from '../scripts/free-port.js';
import { ensureProgram } from '../scripts/programs.js';

/**
 * nginx with no health check. By default it sends a request that met a closed port to the next instance.
 *
 * @param {number[]} ports
 */
export async function startNginx(ports) {
  const folder = mkdtempSync(join(tmpdir(), 'nestjs-drain-nginx-'));
  const [port, file] = [await freePort(), join(folder, 'nginx.conf')];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  writeFileSync(
    file,
    `daemon off; master_process off; pid nginx.pid; error_log stderr crit;
    events { worker_connections 4096; }
    http {
      access_log off;
      ${temporary.map((name) => `${name}_temp_path ${name};`).join(' ')}
      map $http_upgrade $kept { default upgrade; '' close; }
      # Both instances fail within ten seconds here, which by default would leave none to try.
      upstream api { ${ports.map((target) => `server 127.0.0.1:${target} max_fails=0;`).join(' ')} }
      server {
        listen 127.0.0.1:${port};
        location / {
          proxy_pass http://api;
          proxy_http_version 1.1;
          proxy_set_header Upgrade $http_upgrade;
          proxy_set_header Connection $kept;
        }
      }
    }`,
  );
  const url = `http://127.0.0.1:${port}`;
  const proxy = await startApp([ensureProgram('nginx'), '-e', 'stderr', '-p', folder, '-c', file], {
    ready: `${url}/livez`,
  });
  return { url, stop: () => proxy.kill().then(() => rmSync(folder, { recursive: true })) };
}
