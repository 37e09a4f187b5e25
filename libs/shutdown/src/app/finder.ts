import type { Found, Match } from '../contract/integration.js';
import { appLogger } from '../nest/apps.js';
import { className, type Container, type Provider } from '../nest/container.js';
import { warnMissing } from '../support/log.js';
import { hasMembers } from '../support/objects.js';
import { forEachInFields } from './fields.js';

interface Field {
  readonly owner: object;
  readonly name: string;
}

interface Candidate extends Found {
  readonly instance: object;
  readonly heldBy?: Field;
}

interface Search {
  readonly match: Match<Record<string, unknown>>;
  readonly adopt: (instance: never, found: Found) => void;
  /** What `match.in` has given so far. */
  readonly seen: WeakSet<object>;
}

const inner = (instance: object, label: string, heldBy?: Field): Candidate => ({
  instance,
  label,
  heldBy,
  isProvider: false,
  isRequestScoped: false,
});

/** Finds other libraries' objects among an app's providers and their fields, for `Context.each`. */
export class Finder {
  private readonly providers = new Map<object, Provider>();
  private readonly seen = new WeakSet<object>();
  private readonly sealed = new WeakMap<object, string[]>();
  private readonly searches: Search[] = [];
  /** For searches that begin later. */
  private all: Candidate[] = [];
  private keepsAll = true;

  constructor(private readonly container: Container) {}

  providerOf(instance: object): Provider | undefined {
    return this.providers.get(instance);
  }

  each<T extends object>(match: Match<T>, adopt: (instance: T, found: Found) => void): void {
    const search = { match, adopt, seen: new WeakSet() } as Search;
    this.searches.push(search);
    this.apply(search, this.all);
  }

  expose(instance: object, label: string): void {
    if (this.isNew(instance)) this.offer([inner(instance, label)]);
  }

  /** Keeps what is in this field from being found. */
  seal(owner: object, field: string): void {
    this.sealed.set(owner, [...(this.sealed.get(owner) ?? []), field]);
  }

  /** A field may hold a cache, whose entries must be free to go. */
  keepOnlyProviders(): void {
    this.keepsAll = false;
    this.all = this.all.filter(({ isProvider }) => isProvider);
  }

  /** Looks for what has appeared since the last scan. Returns the new providers. */
  scan(): Provider[] {
    const providers = this.container
      .providers()
      .filter(({ instance }) => !this.providers.has(instance));
    const found: Candidate[] = [];
    for (const provider of providers) {
      const { instance, token, requestScoped } = provider;
      this.providers.set(instance, provider);
      if (this.isNew(instance))
        found.push({ instance, label: token, isProvider: true, isRequestScoped: requestScoped });
    }
    const searchFields = (owner: object, label: string): void => {
      forEachInFields(
        owner,
        (value, field) =>
          this.isNew(value) &&
          found.push(inner(value, `${label}.${field}`, { owner, name: field })),
      );
    };
    for (const { instance, token } of this.providers.values()) searchFields(instance, token);
    const logger = appLogger();
    if (logger && this.isNew(logger)) found.push(inner(logger, 'logger'));
    if (logger) searchFields(logger, 'logger');
    this.offer(found);
    return providers;
  }

  private isNew(instance: object): boolean {
    return !this.seen.has(instance) && Boolean(this.seen.add(instance));
  }

  private offer(found: Candidate[]): void {
    this.all = this.all.concat(
      this.keepsAll ? found : found.filter(({ isProvider }) => isProvider),
    );
    for (const search of [...this.searches]) this.apply(search, found);
  }

  private apply({ match, adopt, seen }: Search, found: readonly Candidate[]): void {
    const candidates = match.in
      ? [...match.in()]
          .filter((one) => !seen.has(one) && seen.add(one))
          .map((one) => inner(one, one.constructor.name))
      : found;
    for (const candidate of candidates) {
      const { instance, heldBy, label, isRequestScoped } = candidate;
      if (!hasMembers(instance, match.has) || (isRequestScoped && !match.requestScoped)) continue;
      if (heldBy && this.sealed.get(heldBy.owner)?.includes(heldBy.name)) continue;
      const missing = match.needs?.filter((member) => !hasMembers(instance, [member])) ?? [];
      if (missing.length === 0) adopt(instance as never, candidate);
      const provider = this.providers.get(instance);
      for (const member of missing) {
        warnMissing(
          `${provider ? className(provider) : label}.${member}`,
          match.version?.(instance as never),
        );
      }
    }
  }
}
