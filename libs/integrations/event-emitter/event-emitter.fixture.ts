import { Injectable, Scope } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { source, publisher } from '../../../test/fixtures/roles.js';

const config = optionsOf('subject');

const scope = config.subject.includes('request-scoped') ? Scope.REQUEST : Scope.DEFAULT;

void source(async (work) => {
  @Injectable({ scope })
  class Listener {
    @OnEvent('placed', { async: true })
    work({ id }) {
      return work(id);
    }
  }
  const controllers = publisher(EventEmitter2, (bus, id) => bus.emit('placed', { id }));
  return { imports: [EventEmitterModule.forRoot()], providers: [Listener], controllers };
});
