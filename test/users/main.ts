import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.js';

async function main(): Promise<void> {
  const app = await NestFactory.create(AppModule);
  app.enableShutdownHooks();
  await app.listen(0, '127.0.0.1');
  console.log(`at ${await app.getUrl()} now`);
}
void main();
