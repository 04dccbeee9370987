/** Someone to wake when something that it read has changed. */
export class Subscriber {
  /** It would rather ask the server than wait for a cache's first list, and is woken when that is done. */
  hurried = false;
  private joined: Set<Subscriber>[] = [];

  constructor(readonly wake: (trigger: string) => void) {}

  join(audience: Set<Subscriber>): void {
    if (audience.has(this)) return;
    audience.add(this);
    this.joined.push(audience);
  }

  leaveAll(): void {
    for (const audience of this.joined) audience.delete(this);
    this.joined = [];
  }
}
