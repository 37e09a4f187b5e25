import { Controller, Get, Inject } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { boot, config } from '../../../test/fixtures/harness.js';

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
