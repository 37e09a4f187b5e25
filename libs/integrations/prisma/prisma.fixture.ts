// The client is the one that prepare.js has generated.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { DrainPriority, Phase } from 'nestjs-drain';
import { DATABASE_URL, optionsOf, say } from '../../../test/fixtures/harness.js';
import { resource, spied } from '../../../test/fixtures/roles.js';
import { get } from '../../../test/fixtures/stores.js';

const config = optionsOf('decorated', 'unclosed');

function prisma() {
  const folder = join(process.argv[1], '../../prisma');
  const loadPrisma = createRequire(join(folder, 'package.json'));
  const major = parseInt(loadPrisma('@prisma/client/package.json').version);
  if (major === 5) {
    // Only the build of Prisma 5 for edge runtimes needs no native engine. It leaves loading its module to a bundler.
    const engine = new WebAssembly.Module(
      readFileSync(join(folder, 'client/query_engine_bg.wasm')),
    );
    const loader = loadPrisma.resolve('./client/wasm.js');
    const source = readFileSync(loader, 'utf8').replace(
      /await import\('#wasm-engine-loader'\)/,
      '{ default: { default: wasmModule } }',
    );
    const exports = {};
    new Function('exports', 'require', 'wasmModule', source)(
      exports,
      createRequire(loader),
      engine,
    );
    loadPrisma.cache[join(folder, 'client/index.js')] = { exports, loaded: true } as never;
  }
  const { PrismaClient } = loadPrisma('./client/index.js');
  const { PrismaPg } = loadPrisma('@prisma/adapter-pg');
  const connection = { connectionString: DATABASE_URL, max: 2, allowExitOnIdle: major === 5 };

  @Injectable()
  class PrismaService extends PrismaClient {
    constructor() {
      super({
        adapter: new PrismaPg(
          major === 5
            ? new (loadPrisma('pg').Pool)(connection).on('error', () => undefined)
            : connection,
        ),
      });
      spied(this);
    }

    async onModuleDestroy() {
      if (config.unclosed) return;
      say('disconnecting');
      await this.$disconnect();
    }
  }
  if (config.decorated) DrainPriority(Phase.Cluster + 50)(PrismaService);
  return {
    providers: [PrismaService],
    find: get(PrismaService),
    write: (client, value) => client.rows.create({ data: { value } }),
  };
}

void resource(prisma());
