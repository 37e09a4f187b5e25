import { Interval, ScheduleModule } from '@nestjs/schedule';
import { gate } from '../../../test/fixtures/harness.js';
import { source } from '../../../test/fixtures/roles.js';

void source(async (work) => {
  const due = [];
  for (const id of ['first', 'second'])
    void gate(`send ${id}`, undefined, { ref: false }).then(() => due.push(id));
  class Ticks {
    @Interval(5)
    work() {
      return due.length > 0 && work(due.shift());
    }
  }
  return { imports: [ScheduleModule.forRoot()], providers: [Ticks] };
});
