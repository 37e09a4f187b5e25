import { Controller, Get, Inject } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { boot, optionsOf } from '../../../test/fixtures/harness.js';

const config = optionsOf('sleepMs');

@Controller()
class Routes {
  constructor(@Inject(HealthCheckService) private readonly health) {}

  @Get('health')
  check() {
    return this.health.check([]);
  }

  @Get()
  hello() {}
}
void boot({
  imports: [TerminusModule.forRoot({ gracefulShutdownTimeoutMs: config.sleepMs })],
  controllers: [Routes],
});
