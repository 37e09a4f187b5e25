import { Controller, Get, Inject, Logger, Res } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { call } from '../../../../../test/support/http';
import { WorkGroup } from '../../engine/work';
import { ShutdownModule, ShutdownService } from '../../index';

@Controller()
class Routes {
  endWork: () => void;

  constructor(@Inject(HttpAdapterHost) private readonly host) {}

  @Get('fast')
  fast() {
    return 'done';
  }

  @Get('goes-on')
  goesOn(@Res() response) {
    this.host.httpAdapter.reply(response, 'accepted');
    return new Promise<void>((resolve) => (this.endWork = resolve));
  }
}

beforeEach(() => jest.spyOn(Logger.prototype, 'error').mockImplementation());
afterEach(() => jest.restoreAllMocks());

async function listen() {
  const imports = [ShutdownModule.forRoot({ phases: { http: { timeoutMs: 100 } } })];
  const module = await Test.createTestingModule({ imports, controllers: [Routes] }).compile();
  const app = module.createNestApplication();
  await app.listen(0, '127.0.0.1');
  return { app, url: await app.getUrl() };
}

it('a request that ends within its own turn takes no entry', async () => {
  const { app, url } = await listen();
  const entry = jest.spyOn(WorkGroup.prototype, 'begin');
  for (let count = 0; count < 3; count++) await call(`${url}/fast`);
  await app.close();
  expect(entry).not.toHaveBeenCalled();
});

it.each([[[]], [['fast']]])(
  'a request that answers at once and goes on is awaited, with %j after it',
  async (later) => {
    const { app, url } = await listen();
    for (const path of ['goes-on', ...later]) await call(`${url}/${path}`);
    await app.close();
    const { phases } = await app.get(ShutdownService).finished;
    expect(phases.flatMap(({ drains }) => drains)).toContainEqual(
      expect.objectContaining({ pending: { count: 1, items: ['GET /goes-on'] } }),
    );
    app.get(Routes).endWork();
  },
);
