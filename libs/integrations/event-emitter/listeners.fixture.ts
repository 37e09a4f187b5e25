// What wrapping a listener must leave as it was.
import { Injectable } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { boot, gate, never, say } from '../../../test/fixtures/harness.js';

@Injectable()
class Listeners {
  private readonly factor = 2;

  constructor(private readonly events: EventEmitter2) {}

  onApplicationBootstrap() {
    this.events.emit('booted');
  }

  @OnEvent('booted', { async: true })
  async loop() {
    say('looping');
    await never();
  }

  @OnEvent('double')
  double(value: number) {
    return value * this.factor;
  }

  @OnEvent('loud', { suppressErrors: false })
  async loud() {
    throw new Error('loud failure');
  }

  @OnEvent('slow')
  async slow() {
    await gate('slow');
    throw new Error('quiet failure');
  }
}

async function main() {
  const app = await boot({ imports: [EventEmitterModule.forRoot()], providers: [Listeners] });
  const [events, listeners] = [app.get(EventEmitter2), app.get(Listeners)];
  const seen = {
    sync: listeners.double(2),
    arity: listeners.double.length,
    metadata: Reflect.getMetadata('EVENT_LISTENER_METADATA', listeners.double)[0].event,
    emitted: await events.emitAsync('double', 4),
    error: await events.emitAsync('loud').catch(({ message }) => message),
  };
  say(`seen ${JSON.stringify(seen)}`);
  events.emit('slow');
}
void main();
