export interface Link<T> {
  previous: T | undefined;
  next: T | undefined;
}

/**
 * A list whose members carry their own links, in the order added. A member is added only while
 * it is out, and deleted only while it is in. Unlike a `Set`, it hashes and allocates nothing,
 * which shows at one entry for every request.
 */
export class Chain<T extends Link<T>> {
  size = 0;
  private first: T | undefined;
  private last: T | undefined;

  add(member: T): void {
    member.previous = this.last;
    if (this.last) this.last.next = member;
    else this.first = member;
    this.last = member;
    this.size++;
  }

  delete(member: T): void {
    const { previous, next } = member;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    member.previous = member.next = undefined;
    this.size--;
  }

  *[Symbol.iterator](): Iterator<T> {
    for (let member = this.first; member; member = member.next) yield member;
  }
}
