import type { Match } from '../contract/integration.js';
import { className, type Container, type Provider } from '../nest/container.js';
import { warnMissing } from '../support/log.js';
import { hasMembers } from '../support/objects.js';

interface Candidate {
  readonly instance: object;
  readonly label: string;
  readonly requestScoped: boolean;
}

interface Search {
  readonly match: Match<Record<string, unknown>>;
  readonly adopt: (instance: never, label: string) => void;
  /** What `match.in` has given so far. */
  readonly seen: WeakSet<object>;
}

/** Finds other libraries' objects among an app's providers, for `Context.each`. */
export class Finder {
  private readonly providers = new Map<object, Provider>();
  private readonly candidates: Candidate[] = [];
  private readonly searches: Search[] = [];

  constructor(private readonly container: Container) {}

  providerOf(instance: object): Provider | undefined {
    return this.providers.get(instance);
  }

  each<T extends object>(match: Match<T>, adopt: (instance: T, label: string) => void): void {
    const search = { match, adopt, seen: new WeakSet() } as Search;
    this.searches.push(search);
    this.apply(search, this.candidates);
  }

  /** Looks for what has appeared since the last scan. Returns the new providers. */
  scan(): Provider[] {
    const providers = this.container
      .providers()
      .filter(({ instance }) => !this.providers.has(instance));
    const found = providers.map((provider) => {
      this.providers.set(provider.instance, provider);
      return {
        instance: provider.instance,
        label: provider.token,
        requestScoped: provider.requestScoped,
      };
    });
    const searches = [...this.searches];
    for (const candidate of found) this.candidates.push(candidate);
    for (const search of searches) this.apply(search, found);
    return providers;
  }

  private apply({ match, adopt, seen }: Search, found: readonly Candidate[]): void {
    const candidates = match.in
      ? [...match.in()]
          .filter((one) => !seen.has(one) && seen.add(one))
          .map((instance) => ({ instance, label: instance.constructor.name, requestScoped: false }))
      : found;
    for (const { instance, label, requestScoped } of candidates) {
      if ((requestScoped && !match.requestScoped) || !hasMembers(instance, match.has)) continue;
      const missing = match.needs?.filter((member) => !hasMembers(instance, [member])) ?? [];
      if (missing.length === 0) adopt(instance as never, label);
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
