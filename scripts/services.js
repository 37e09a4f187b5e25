// Private servers, on free loopback ports, with their data in a temporary folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { freePort } from './free-port.js';
import { ensureProgram, findProgram, isRoot } from './programs.js';
import { run } from './run.js';

/** PostgreSQL refuses to run as root. */
const NOBODY = { uid: 65534, gid: 65534 };

function whenAccepting(port, server, resolve) {
  const probe = connect(port, '127.0.0.1', () => resolve(Boolean(probe.destroy())));
  probe.on(
    'error',
    () => server.exitCode === null && setTimeout(whenAccepting, 100, port, server, resolve),
  );
}

export class Services {
  #stops = [];
  #servers = [];

  async redis(...more) {
    const port = await freePort();
    const args = [
      '--port',
      port,
      '--bind',
      '127.0.0.1',
      '--save',
      '',
      '--dir',
      this.#folder(),
      ...more,
    ];
    await this.#serve(ensureProgram('redis-server'), args, {}, 'Ready to accept connections');
    return `redis://127.0.0.1:${port}`;
  }

  /** A cluster of one node that holds every slot. */
  async redisCluster() {
    const url = await this.redis(
      '--cluster-enabled',
      'yes',
      '--cluster-port',
      await freePort(),
      '--cluster-announce-ip',
      '127.0.0.1',
    );
    const cli = join(dirname(ensureProgram('redis-server')), 'redis-cli');
    run(cli, ['-u', url, 'cluster', 'addslotsrange', '0', '16383'], { stdio: 'ignore' });
    return url;
  }

  /** Watches the Redis at this URL as `main`. Resolves to its own port. */
  async redisSentinel(url) {
    const [file, port] = [join(this.#folder(), 'sentinel.conf'), await freePort()];
    const { hostname, port: masterPort } = new URL(url);
    writeFileSync(
      file,
      `port ${port}\nbind 127.0.0.1\nsentinel monitor main ${hostname} ${masterPort} 1\n`,
    );
    await this.#serve(ensureProgram('redis-server'), [file, '--sentinel'], {}, '+monitor');
    return port;
  }

  /** moto plays SQS. */
  async moto() {
    const port = await freePort();
    const log = join(this.#folder(), 'log');
    // It logs every request, and nothing reads a pipe while the caller waits for Jest.
    const args = [
      '-c',
      'exec "$@" > "$0" 2>&1',
      log,
      ensureProgram('moto_server'),
      '-H',
      '127.0.0.1',
      '-p',
      port,
    ];
    await this.#serve(
      'sh',
      args,
      { env: { HOME: dirname(log), AWS_EC2_METADATA_DISABLED: 'true' } },
      port,
      'SIGKILL',
    );
    return `http://127.0.0.1:${port}`;
  }

  async mariadb() {
    const [server, data, port] = [ensureProgram('mariadbd'), this.#folder(), await freePort()];
    const common = ['--no-defaults', `--datadir=${data}`, ...(isRoot ? ['--user=root'] : [])];
    run(
      findProgram('mariadb-install-db'),
      [...common, '--auth-root-authentication-method=normal', '--skip-test-db'],
      { stdio: 'ignore' },
    );
    const args = [
      ...common,
      `--port=${port}`,
      '--bind-address=127.0.0.1',
      `--socket=${data}/socket`,
      '--log-warnings=1',
    ];
    await this.#serve(server, args, {}, 'ready for connections', 'SIGTERM');
    return `mysql://root@127.0.0.1:${port}`;
  }

  async mongodb() {
    const [data, port] = [this.#folder(), await freePort()];
    // It logs much, and nothing reads a pipe while the caller waits for Jest.
    const args = [
      '--dbpath',
      data,
      '--port',
      port,
      '--bind_ip',
      '127.0.0.1',
      '--nounixsocket',
      // Transactions and change streams need one. The specs initiate it.
      '--replSet',
      'main',
      '--wiredTigerCacheSizeGB',
      0.25,
      '--logpath',
      join(data, 'log'),
    ];
    await this.#serve(ensureProgram('mongod'), args, {}, port);
    return `mongodb://127.0.0.1:${port}`;
  }

  async rabbitmq() {
    const [server, data] = [ensureProgram('rabbitmq-server'), this.#folder()];
    const [port, mapperPort, nodePort] = [await freePort(), await freePort(), await freePort()];
    // Erlang would start a port mapper that listens on every address, and outlives the server.
    const mapper = findProgram('epmd') ?? join(dirname(server), 'epmd');
    await this.#serve(
      mapper,
      ['-address', '127.0.0.1', '-port', mapperPort],
      {},
      mapperPort,
      'SIGKILL',
    );
    writeFileSync(join(data, 'plugins'), '[].\n');
    const env = {
      ...process.env,
      HOME: data,
      ERL_EPMD_PORT: mapperPort,
      ERL_AFLAGS: '-kernel inet_dist_use_interface {127,0,0,1}',
      // Idle schedulers would spin, and take a core from the specs.
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none',
      RABBITMQ_NODENAME: 'drain@localhost',
      RABBITMQ_NODE_IP_ADDRESS: '127.0.0.1',
      RABBITMQ_NODE_PORT: port,
      RABBITMQ_DIST_PORT: nodePort,
      RABBITMQ_MNESIA_BASE: join(data, 'data'),
      RABBITMQ_LOG_BASE: data,
      RABBITMQ_ENABLED_PLUGINS_FILE: join(data, 'plugins'),
    };
    await this.#serve(server, [], { cwd: data, env }, port, 'SIGTERM');
    return `amqp://127.0.0.1:${port}`;
  }

  async nats() {
    const port = await freePort();
    const args = ['-a', '127.0.0.1', '-p', port, '-l', join(this.#folder(), 'log')];
    await this.#serve(ensureProgram('nats-server'), args, {}, port);
    return `nats://127.0.0.1:${port}`;
  }

  async mosquitto() {
    const [file, port] = [join(this.#folder(), 'mosquitto.conf'), await freePort()];
    writeFileSync(
      file,
      `listener ${port} 127.0.0.1\nallow_anonymous true\nlog_dest none\nset_tcp_nodelay true\n`,
    );
    await this.#serve(ensureProgram('mosquitto'), ['-c', file], {}, port);
    return `mqtt://127.0.0.1:${port}`;
  }

  async temporal() {
    const port = await freePort();
    const args = [
      'server',
      'start-dev',
      '--headless',
      '--log-level',
      'never',
      '--ip',
      '127.0.0.1',
      '--port',
      port,
    ];
    const env = { HOME: this.#folder(), TEMPORAL_VERSION_CHECK_DISABLED: 'true' };
    await this.#serve(ensureProgram('temporal'), args, { env }, `:${port}`);
    return `grpc://127.0.0.1:${port}`;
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

  /** `readyText` is what the server prints when it is ready, or else its port. */
  async #serve(program, args, options, readyText, stopSignal = 'SIGINT') {
    const server = spawn(program, args.map(String), {
      ...options,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const exited = once(server, 'exit');
    this.#servers.push(server);
    // To most of them, SIGINT means "stop now, without waiting for clients".
    this.#stops.push(() => server.kill(stopSignal) && exited);
    let output = '';
    const ready = new Promise((resolve) => {
      if (typeof readyText === 'number') return whenAccepting(readyText, server, resolve);
      const read = (chunk) =>
        (output.includes(readyText) || (output += chunk).includes(readyText)) && resolve(true);
      server.stdout.on('data', read);
      server.stderr.on('data', read);
    });
    if ((await Promise.race([ready, exited])) !== true)
      throw new Error(`${program} did not start:\n${output}`);
  }
}
