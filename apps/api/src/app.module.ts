import { Module } from '@nestjs/common';
import { ShutdownModule } from 'nestjs-drain';
import { FeaturesModule } from './features.module.js';
import { LeaderService } from './leader/leader.service.js';
import { MirrorsModule } from './mirrors/mirrors.module.js';

@Module({
  imports: [
    ShutdownModule.forRoot({ readinessPath: '/readyz', exemptPaths: ['/livez'] }),
    FeaturesModule,
    MirrorsModule,
  ],
  providers: [LeaderService],
})
export class AppModule {}
