// The sample with Terminus, whose readiness route fails while it waits for the balancer.
import { Controller, Get, Inject, Module } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { FeaturesModule } from '../../dist/apps/api/features.module.js';
import { serve } from '../../dist/apps/api/serve.js';

class Readiness {
  get() {
    return this.health.check([]);
  }
}
Inject(HealthCheckService)(Readiness.prototype, 'health');
Get('readyz')(Readiness.prototype, 'get', { value: Readiness.prototype.get });
Controller()(Readiness);
const terminus = TerminusModule.forRoot({ gracefulShutdownTimeoutMs: 1_500 });

class Root {}
Module({ imports: [terminus, FeaturesModule], controllers: [Readiness] })(Root);
await serve(Root);
