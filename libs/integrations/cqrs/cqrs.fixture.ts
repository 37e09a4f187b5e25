import {
  CommandHandler,
  CqrsModule,
  EventBus,
  EventsHandler,
  ofType,
  QueryBus,
  QueryHandler,
  Saga,
} from '@nestjs/cqrs';
import { map } from 'rxjs';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { source, publisher } from '../../../test/fixtures/roles.js';

const config = optionsOf('subject');

/** `event`, `query` or `saga`. */
const kind = config.subject.replace('CQRS ', '');

void source(async (work) => {
  class Placed {
    constructor(readonly id: string) {}
  }
  class Ship extends Placed {}
  class Sagas {
    @Saga()
    ship = (all) =>
      all.pipe(
        ofType(Placed),
        map(({ id }) => new Ship(id)),
      );
  }
  class Worker {
    handle({ id }) {
      return work(id);
    }

    execute({ id }) {
      return work(id);
    }
  }
  ({ event: EventsHandler(Placed), query: QueryHandler(Placed), saga: CommandHandler(Ship) })[kind](
    Worker,
  );
  const controllers =
    kind === 'query'
      ? publisher(QueryBus, (bus, id) => bus.execute(new Placed(id)).catch(() => undefined))
      : publisher(EventBus, (bus, id) => bus.publish(new Placed(id)));
  return {
    imports: [CqrsModule.forRoot()],
    providers: [Worker, ...(kind === 'saga' ? [Sagas] : [])],
    controllers,
  };
});
