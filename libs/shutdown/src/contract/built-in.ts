import type { Integration } from './integration.js';

/** What only this package's own integrations may do. */
export interface BuiltIn extends Integration {
  /**
   * Replaces the factory of each provider whose token starts with the prefix, before it runs. For
   * what a factory starts and keeps to itself.
   */
  readonly factories?: {
    readonly tokenPrefix: string;
    readonly wrap: (
      factory: (options: never) => object,
      token: string,
    ) => (options: never) => object;
  };
}
