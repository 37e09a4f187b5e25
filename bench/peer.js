// The sample without ShutdownModule, with the peer that PEER names set up as its docs say.
import { Controller, Get, Inject, Module } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { GracefulShutdownModule, setupGracefulShutdown } from 'nestjs-graceful-shutdown';
import { FeaturesModule } from '../dist/apps/api/features.module.js';
import { serve } from '../dist/apps/api/serve.js';

class Readiness {
  get() {
    return this.health.check([]);
  }
}
Inject(HealthCheckService)(Readiness.prototype, 'health');
Get('readyz')(
  Readiness.prototype,
  'get',
  Object.getOwnPropertyDescriptor(Readiness.prototype, 'get'),
);
Controller()(Readiness);

class Root {}
if (process.env.PEER === 'terminus') {
  // The same time that ShutdownModule gets for the balancer to notice.
  const terminus = TerminusModule.forRoot({
    gracefulShutdownTimeoutMs: Number(process.env.SHUTDOWN_DELAY_MS),
  });
  Module({ imports: [terminus, FeaturesModule], controllers: [Readiness] })(Root);
  await serve(Root);
} else {
  Module({
    imports: [GracefulShutdownModule.forRoot({ gracefulShutdownTimeout: 25_000 }), FeaturesModule],
  })(Root);
  await serve(Root, (app) => setupGracefulShutdown({ app }));
}
