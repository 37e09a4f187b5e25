import type { Found, Match } from '../../../kit/src/contract/built-in.js';
import { appLogger } from '../nest/apps.js';
import { className, type Container, type Provider } from '../nest/container.js';
import { warnMissing } from '../../../kit/src/log.js';
import { hasMembers } from '../../../kit/src/objects.js';
import type { Patches } from '../../../kit/src/patches.js';
import { contains, forEachInFields, ownValue, type Allowed } from './fields.js';
import { watchInitHooks } from './init-hooks.js';
import { MemberIndex } from './member-index.js';

/** A library keeps its connection this many objects deep at most, as an ORM does in its driver. */
const OWNED_LEVELS = 4;

interface Field {
  readonly owner: object;
  readonly name: string;
}

interface Candidate extends Found {
  readonly label: string;
  readonly instance: object;
  readonly heldBy?: Field;
  /** Whether it was found inside a helper, and so may be a part of a library's object. */
  readonly isDeep?: boolean;
}

/** An instance of a class that a provider keeps, such as a strategy in its config. */
interface Helper {
  readonly label: string;
  readonly provider: object;
  readonly allowed: Allowed;
}

interface Search {
  /** The integration's name. */
  readonly library: string;
  readonly match: Match<Record<string, unknown>>;
  readonly adopt: (instance: never, label: string, found: Found) => void;
  /** What it has been offered, since `match.in` and an init hook may offer an object again. */
  readonly seen: WeakSet<object>;
}

const outer = ({ instance, token, requestScoped }: Provider): Candidate => ({
  instance,
  label: token,
  isProvider: true,
  isRequestScoped: requestScoped,
});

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
  /** What has been found and is no provider. */
  private readonly seen = new WeakSet<object>();
  private readonly fieldValues = new WeakSet<object>();
  private readonly sealed = new WeakMap<object, string[]>();
  /** The objects that an integration has taken. What is inside them is that integration's. */
  private readonly adopted = new Set<object>();
  private readonly searches: Search[] = [];
  /** All that was found, for searches that begin during the set-up. */
  private batches?: MemberIndex<Candidate>[] = [];

  constructor(private readonly container: Container) {}

  providerOf(instance: object): Provider | undefined {
    return this.providers.get(instance);
  }

  /** Whether the field in its label holds this very object, and no collection around it. */
  isFieldValue(instance: object): boolean {
    return this.fieldValues.has(instance);
  }

  each<T extends object>(
    library: string,
    match: Match<T>,
    adopt: (instance: T, label: string, found: Found) => void,
  ): void {
    const search = { library, match, adopt, seen: new WeakSet() } as Search;
    this.searches.push(search);
    const batches = this.batches ?? [new MemberIndex([...this.providers.values()].map(outer))];
    for (const batch of [...batches]) this.apply(search, batch);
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
    this.batches = undefined;
  }

  /** Shows what the init hooks make to the searches that must see it before it starts. */
  searchDuringInit(providers: readonly Provider[], patches: Patches): void {
    const eager = this.searches.filter(({ match }) => match.duringInit);
    if (eager.length === 0) return;
    const watchesFields = eager.some(({ match }) => match.duringInit === 'at once');
    for (const { instance, token, requestScoped } of providers) {
      if (requestScoped) continue;
      watchInitHooks(instance, watchesFields, patches, () =>
        forEachInFields(instance, (value, owner, name) => {
          if (this.providers.has(value) || this.seen.has(value)) return;
          const candidate = inner(value, `${token}.${name}`, { owner, name });
          for (const search of eager) this.consider(search, candidate);
        }),
      );
    }
  }

  /** Looks for what has appeared since the last scan. Returns the new providers. */
  scan(): Provider[] {
    const found: Candidate[] = [];
    const added = this.container.newProviders().filter((provider) => {
      if (this.providers.has(provider.instance)) return false;
      if (!this.seen.has(provider.instance)) found.push(outer(provider));
      return this.providers.set(provider.instance, provider);
    });
    const helpers = new Map<object, Helper>();
    const onField = (value: object, owner: object, name: string, allowed: Allowed): void => {
      if (this.providers.has(value) || helpers.has(value)) return;
      const label = `${this.providers.get(owner)?.token ?? 'logger'}.${name}`;
      helpers.set(value, { label, provider: owner, allowed });
      if (!this.isNew(value)) return;
      if (ownValue(owner, name) === value) this.fieldValues.add(value);
      found.push(inner(value, label, { owner, name }));
    };
    this.providers.forEach((_provider, instance) => forEachInFields(instance, onField));
    const logger = appLogger();
    if (logger && this.isNew(logger)) found.push(inner(logger, 'logger'));
    if (logger) forEachInFields(logger, onField);
    this.offer(found);
    // Until the integrations are set up, nothing shows which objects are libraries' and which are helpers.
    if (!this.batches) this.offer(this.insideHelpers(helpers));
    return added;
  }

  private insideHelpers(helpers: ReadonlyMap<object, Helper>): Candidate[] {
    const found: Candidate[] = [];
    for (const [helper, { label, provider, allowed }] of helpers) {
      const isLibrarys = this.adopted.has(helper) || this.adopted.has(provider);
      if (isLibrarys || typeof helper === 'function' || this.container.isPartOfNest(helper))
        continue;
      const onField = (value: object, owner: object, name: string): void => {
        if (this.isNew(value))
          found.push({ ...inner(value, `${label}.${name}`, { owner, name }), isDeep: true });
      };
      forEachInFields(helper, onField, allowed);
    }
    return found;
  }

  /** A library's object can be reached by another way too, as a cache's client is through the cache's options. */
  private isInsideAdopted(instance: object): boolean {
    const stopsAt = (object: object): boolean => this.providers.has(object);
    return [...this.adopted].some(
      (owner) => owner !== instance && contains(owner, instance, OWNED_LEVELS, stopsAt),
    );
  }

  private isNew(instance: object): boolean {
    if (this.providers.has(instance) || this.seen.has(instance)) return false;
    return Boolean(this.seen.add(instance));
  }

  private offer(found: Candidate[]): void {
    const batch = new MemberIndex(found);
    this.batches?.push(batch);
    for (const search of [...this.searches]) this.apply(search, batch);
  }

  private apply(search: Search, batch: MemberIndex<Candidate>): void {
    const { match } = search;
    const candidates = match.in
      ? [...match.in()].map((one) => inner(one, one.constructor.name))
      : batch.withMember(match.has[0]);
    for (const candidate of candidates) this.consider(search, candidate);
  }

  private consider({ library, match, adopt, seen }: Search, candidate: Candidate): void {
    const { instance, heldBy, label, isRequestScoped } = candidate;
    if (!hasMembers(instance, match.has) || (isRequestScoped && !match.requestScoped)) return;
    if (heldBy && this.sealed.get(heldBy.owner)?.includes(heldBy.name)) return;
    if (candidate.isDeep && match.has.length > 0 && this.isInsideAdopted(instance)) return;
    if (match.in ?? match.duringInit) {
      if (seen.has(instance)) return;
      seen.add(instance);
    }
    const missing = match.needs?.filter((member) => !hasMembers(instance, [member])) ?? [];
    const provider = this.providers.get(instance);
    // A class of the app's own may fit too, such as a job's processor. What is inside it stays the app's.
    if (match.has.length > 0 && !provider?.isOfClass) this.adopted.add(instance);
    if (missing.length === 0) adopt(instance as never, label, candidate);
    else {
      const name = provider ? className(provider) : label;
      for (const member of missing)
        warnMissing(`${library}: ${name}.${member}`, match.version?.(instance as never));
    }
  }
}
