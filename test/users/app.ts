// An app with nothing but Nest, written as the README says.
import { Controller, Get, Injectable, Module } from '@nestjs/common';
import {
  DrainPriority,
  Phase,
  ShutdownModule,
  ShutdownService,
  type DrainContext,
} from 'nestjs-drain';

@Injectable()
export class Outbox {
  flushedFor?: string;

  @DrainPriority(Phase.Jobs + 10)
  flush({ reason }: DrainContext): void {
    this.flushedFor = reason;
  }
}

@Controller()
export class Routes {
  constructor(private readonly shutdown: ShutdownService) {}

  /** Answers only after the signal. */
  @Get()
  async get(): Promise<string> {
    console.log('request arrived');
    await new Promise((resolve) => this.shutdown.stopSignal.addEventListener('abort', resolve));
    return new Promise((resolve) => setTimeout(resolve, 100, 'answered'));
  }
}

@Module({
  imports: [ShutdownModule.forRoot({ readinessPath: '/readyz' })],
  controllers: [Routes],
  providers: [Outbox],
})
export class AppModule {}
