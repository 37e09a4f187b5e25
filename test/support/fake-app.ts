// A whole app in the spec's own process, on a fake clock.
import { Logger, type Provider } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { ShutdownModule, ShutdownService, type ShutdownOptions } from 'nestjs-drain';
import type { FakeClock } from './fake-clock';

afterEach(() => jest.restoreAllMocks());

export async function bootOnFakeClock(
  clock: FakeClock,
  providers: Provider[],
  options: ShutdownOptions = {},
) {
  const warnings: string[] = [];
  jest.spyOn(Logger.prototype, 'warn').mockImplementation((line) => warnings.push(line));
  jest.spyOn(Logger.prototype, 'error').mockImplementation();
  const app = await Test.createTestingModule({
    imports: [ShutdownModule.forRoot(options)],
    providers,
  })
    .overrideProvider('nestjs-drain:clock')
    .useValue(clock)
    .compile();
  await app.init();
  const service = app.get(ShutdownService);

  async function close() {
    const tookMs = await clock.run(app.close());
    const report = await service.finished;
    const faults = report.phases
      .flatMap(({ drains }) => drains)
      .filter(({ status }) => status !== 'done');
    return { tookMs, report, faults };
  }
  return { service, warnings, close };
}
