// The sample with nestjs-graceful-shutdown.
import { Module } from '@nestjs/common';
import { GracefulShutdownModule, setupGracefulShutdown } from 'nestjs-graceful-shutdown';
import { FeaturesModule } from '../../dist/apps/api/features.module.js';
import { serve } from '../../dist/apps/api/serve.js';

const graceful = GracefulShutdownModule.forRoot({ gracefulShutdownTimeout: 25_000 });

class Root {}
Module({ imports: [graceful, FeaturesModule] })(Root);
await serve(Root, (app) => setupGracefulShutdown({ app }));
