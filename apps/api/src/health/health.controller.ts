import { Controller, Get } from '@nestjs/common';

/** Liveness only: `ShutdownModule` answers `/readyz` itself. */
@Controller()
export class HealthController {
  @Get('livez')
  live(): { status: string } {
    return { status: 'ok' };
  }
}
