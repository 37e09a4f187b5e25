import { Module } from '@nestjs/common';
import { ShutdownModule } from 'nestjs-drain';
import { FeaturesModule } from './features.module.js';
import { LeaderService } from './leader/leader.service.js';
import { MirrorsModule } from './mirrors/mirrors.module.js';

@Module({
  imports: [
    // The default is to close the port, which suits a proxy that retries.
    ShutdownModule.forRoot({ readinessPath: '/readyz', lateRequests: '503' }),
    FeaturesModule,
    MirrorsModule,
  ],
  providers: [LeaderService],
})
export class AppModule {}
