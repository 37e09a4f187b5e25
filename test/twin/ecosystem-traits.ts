// The traits that need the packages of test/ecosystem. ecosystem-twin.fixture.ts there has their app side.
import { bullQueue } from '../../libs/integrations/bull/queue.driver';
import { rowsInMongoDb } from '../conformance/mongodb';
import { rowsInMariaDb } from '../../libs/integrations/mysql2/mariadb.driver';
import { activitiesOn } from '../../libs/integrations/temporal/activities.driver';
import { transactionIn, type Trait } from './traits';

export const ECOSYSTEM_TRAITS: Record<string, Trait> = {
  async 'SQS message'({ app, sqs }) {
    await sqs.add('message');
    await app.saw('began SQS message');
    return async () => {
      const { visible, hidden } = await sqs.left();
      return visible.length + hidden === 0 ? ['deleted'] : [];
    };
  },

  async 'Temporal activity'({ app, scratch }) {
    const schedule = await activitiesOn(scratch.name);
    const stateOf = await schedule(app, 'activity');
    await app.saw('began activity');
    return async () => ((await stateOf()) === 'acknowledged' ? ['completed'] : []);
  },

  async 'graphile-worker job'({ app, scratch }) {
    await scratch.sql("SELECT graphile_worker.add_job('work')");
    await app.saw('began graphile job');
    return async () =>
      (await scratch.sql('SELECT FROM graphile_worker.jobs')).length === 0 ? ['completed'] : [];
  },

  async 'Bull job'({ app, scratch }) {
    const job = await bullQueue(scratch.name).add({});
    await app.saw('began Bull job');
    return async () => ((await job.isCompleted()) ? ['completed'] : []);
  },

  'Knex transaction': transactionIn('knex'),
  'postgres.js transaction': transactionIn('postgres'),
  'hooks that write to MariaDB': ({ scratch }) => rowsInMariaDb(scratch.name),
  'hooks that write to MongoDB': ({ scratch }) => rowsInMongoDb(scratch.name),
  // A counter is cumulative, so a second export repeats no work.
  'metrics that a hook flushes':
    async ({ app }) =>
    () =>
      app.output.includes('@ exported metric\n') ? ['exported metric'] : [],
};
