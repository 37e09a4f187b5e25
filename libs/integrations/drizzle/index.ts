import type { Integration } from '../../kit/src/contract/built-in.js';
import { type With } from '../../kit/src/store.js';

/** Drizzle has no close of its own. Its pool is found like any other. */
export const drizzle: Integration = {
  name: 'drizzle',
  setup(context) {
    type Database = With<'selectDistinct' | 'transaction'> & {
      $client?: object;
      session: { client?: object };
    };
    context.each<Database>(
      { has: ['selectDistinct', 'transaction'], needs: ['session'] },
      (database, label) => {
        // `$client` came in 0.34.
        const client = database.$client ?? database.session.client;
        if (client) context.expose(client, label);
      },
    );
  },
};
