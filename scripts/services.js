// Private Redis and PostgreSQL servers, on free loopback ports, with their data in a temporary folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { freePort } from './free-port.js';
import { ensureProgram, isRoot } from './programs.js';
import { run } from './run.js';

/** PostgreSQL refuses to run as root. */
const NOBODY = { uid: 65534, gid: 65534 };

export class Services {
  #stops = [];
  #servers = [];

  async redis() {
    const port = await freePort();
    const args = ['--port', port, '--bind', '127.0.0.1', '--save', '', '--dir', this.#folder()];
    await this.#serve(ensureProgram('redis-server'), args, {}, 'Ready to accept connections');
    return `redis://127.0.0.1:${port}`;
  }

  async postgres() {
    const bin = dirname(realpathSync(ensureProgram('initdb')));
    const data = this.#folder();
    const options = { cwd: data, env: { ...process.env, LC_ALL: 'C' }, ...(isRoot && NOBODY) };
    if (isRoot) chownSync(data, NOBODY.uid, NOBODY.gid);
    run(
      join(bin, 'initdb'),
      ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'],
      {
        ...options,
        stdio: ['ignore', 'ignore', 2],
      },
    );
    const port = await freePort();
    const args = ['-D', data, '-p', port, '-h', '127.0.0.1', '-k', '', '-F', '-N', 200];
    await this.#serve(join(bin, 'postgres'), args, options, 'ready to accept connections');
    return `postgres://postgres@127.0.0.1:${port}/postgres`;
  }

  signal(name) {
    for (const server of this.#servers) server.kill(name);
  }

  async stop() {
    for (const stop of this.#stops.splice(0).reverse()) await stop();
  }

  #folder() {
    const folder = mkdtempSync(join(tmpdir(), 'nestjs-drain-'));
    this.#stops.push(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  }

  async #serve(program, args, options, readyText) {
    const server = spawn(program, args.map(String), {
      ...options,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const exited = once(server, 'exit');
    this.#servers.push(server);
    // To both servers, SIGINT means "stop now, without waiting for clients".
    this.#stops.push(() => server.kill('SIGINT') && exited);
    let output = '';
    const ready = new Promise((resolve) => {
      const read = (chunk) =>
        (output.includes(readyText) || (output += chunk).includes(readyText)) && resolve(true);
      server.stdout.on('data', read);
      server.stderr.on('data', read);
    });
    if ((await Promise.race([ready, exited])) !== true)
      throw new Error(`${program} did not start:\n${output}`);
  }
}
