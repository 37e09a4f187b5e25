import { fromARoute } from '../../../test/conformance/drivers';
import { describeSource } from '../../../test/conformance/roles';

for (const name of ['CQRS event', 'CQRS query', 'CQRS saga']) {
  describeSource(name, {
    builtIn: 'cqrs',
    fixture: 'cqrs',
    inPlan: 'CQRS handlers',
    named: /^Worker.(handle|execute)$/,
    ...fromARoute,
  });
}
