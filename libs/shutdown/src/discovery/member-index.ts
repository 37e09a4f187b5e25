import { types } from 'node:util';

/** A proxy's members cannot be listed, and a buffer or an array may have millions. */
function isUnlistable(object: object): boolean {
  return types.isProxy(object) || ArrayBuffer.isView(object) || Array.isArray(object);
}

/**
 * Objects by the names of their members. To ask each of thousands of providers for each
 * library's members would slow the boot by a tenth.
 */
export class MemberIndex<T extends { readonly instance: object }> {
  private readonly positions = new Map<string, number[]>();
  private readonly unlisted: number[] = [];

  constructor(readonly all: readonly T[]) {
    all.forEach(({ instance }, position) => this.add(instance, position));
  }

  /** Those that may have this member, in their order. */
  withMember(name: string | undefined): readonly T[] {
    if (name === undefined) return this.all;
    const positions = new Set([...(this.positions.get(name) ?? []), ...this.unlisted]);
    return [...positions].sort((a, b) => a - b).map((position) => this.all[position] as T);
  }

  private add(instance: object, position: number): void {
    if (isUnlistable(instance)) return void this.unlisted.push(position);
    let link: object | null = instance;
    while (link && link !== Object.prototype) {
      const names = Object.getOwnPropertyNames(link);
      for (let index = 0; index < names.length; index++)
        this.note(names[index] as string, position);
      link = Reflect.getPrototypeOf(link);
      if (link !== Object.prototype && types.isProxy(link))
        return void this.unlisted.push(position);
    }
  }

  private note(name: string, position: number): void {
    if (!this.positions.get(name)?.push(position)) this.positions.set(name, [position]);
  }
}
