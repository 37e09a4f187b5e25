import { DataSource } from 'typeorm';
import type { FactoryProvider } from '@nestjs/common';

/**
 * Stands in for migrations. As a factory it runs before any worker starts, and its lock lets
 * several instances start at once.
 */
export const CreateTables: FactoryProvider = {
  provide: 'tables',
  inject: [DataSource],
  useFactory: (database: DataSource) =>
    database.query(`
      SELECT pg_advisory_xact_lock(1);
      CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY, item text NOT NULL, summary text);
      CREATE TABLE IF NOT EXISTS notices (order_id integer NOT NULL);
      CREATE TABLE IF NOT EXISTS receipts (order_id integer NOT NULL);
      CREATE TABLE IF NOT EXISTS audit (entry text NOT NULL);
      CREATE TABLE IF NOT EXISTS mirrors (repository text NOT NULL);
      CREATE TABLE IF NOT EXISTS totals (pid integer, orders integer, started timestamptz, ended timestamptz);
    `),
};
