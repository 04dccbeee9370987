import { messageOf } from '../../formats/errors.ts';
import { hasCode } from '../../kube/api-error.ts';
import { Informer, type Entry } from '../../kube/informer.ts';
import type { ApiResource } from '../../kube/object.ts';
import { byPlace, type Scope } from './fleet.ts';
import { idOf, isOperated } from './kinds.ts';
import { rowOf, type Row } from './row.ts';

/** The fleet as watches show it. A kind is followed by its metadata until one of its resources proves to be ours. */
export class LiveFleet {
  /** Whether anything happened since the rows were last taken. */
  changed = true;
  private readonly scouts = new Map<string, Informer<Entry>>();
  private readonly followers = new Map<string, Informer<Entry & { row: Row }>>();

  constructor(
    private readonly scope: Omit<Scope, 'kinds'>,
    private readonly onFault: (message: string) => void,
  ) {}

  /** Takes up the kinds that are new, and resolves when all have been listed. */
  async add(kinds: ApiResource[]): Promise<void> {
    for (const api of kinds) {
      if (this.scope.named) this.follow(api);
      else this.scout(api);
    }
    for (const informers of [this.scouts, this.followers])
      await Promise.all([...informers.values()].map(({ started }) => started));
  }

  takeRows(): Row[] {
    this.changed = false;
    return [...this.followers.values()]
      .flatMap(({ entries }) => [...entries.values()].map(({ row }) => row))
      .sort(byPlace);
  }

  stop(): void {
    for (const informer of [...this.scouts.values(), ...this.followers.values()]) informer.stop();
  }

  private scout(resource: ApiResource): void {
    const id = idOf(resource);
    if (this.scouts.has(id)) return;
    const scout: Informer<Entry> = new Informer({
      ...this.scope,
      resource,
      metadataOnly: true,
      keep: (object) => (isOperated(object) ? {} : undefined),
      onChange: () => {
        scout.stop();
        this.follow(resource);
      },
      onHealth: (error) => hasCode(error, 403, 405) && scout.stop(),
    });
    this.scouts.set(id, scout);
  }

  private follow(resource: ApiResource): void {
    const id = idOf(resource);
    if (this.followers.has(id)) return;
    const follower = new Informer<Entry & { row: Row }>({
      ...this.scope,
      resource,
      keep: (object) => ({ resourceVersion: object.metadata.resourceVersion, row: rowOf(object) }),
      onChange: () => (this.changed = true),
      onHealth: (error) => error && this.onFault(`the watch on ${id} failed, and is tried again: ${messageOf(error)}`),
    });
    this.followers.set(id, follower);
  }
}
