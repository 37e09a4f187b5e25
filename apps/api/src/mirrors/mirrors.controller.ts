import { InjectQueue } from '@nestjs/bullmq';
import { Controller, Post } from '@nestjs/common';
import { Queue } from 'bullmq';

const REPOSITORIES = Array.from({ length: 500 }, (_, index) => `repository-${index + 1}`);

@Controller('mirrors')
export class MirrorsController {
  constructor(@InjectQueue('mirrors') private readonly mirrors: Queue) {}

  @Post()
  async start(): Promise<{ id?: string }> {
    const { id } = await this.mirrors.add('mirror', { repositories: REPOSITORIES });
    return { id };
  }
}
