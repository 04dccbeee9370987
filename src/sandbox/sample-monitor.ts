import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { groupOf, type ApiResource } from '../kube/object.ts';
import { nameOf, sampleOf, type Sample } from './sample-state.ts';

/**
 * Watches the resources of the given kinds in the sandbox, and prints a line whenever the state of one changes. The
 * constructor starts the API watches.
 */
export class SampleMonitor {
  /** When a line was last printed. */
  changedAt = Date.now();
  private readonly informers: Informer<Sample>[];

  constructor({ client, kinds, print }: { client: KubeClient; kinds: ApiResource[]; print: (line: string) => void }) {
    this.informers = kinds.map(
      (resource) =>
        new Informer({
          client,
          resource,
          keep: sampleOf,
          onChange: ({ before, after }) => {
            if (before?.line === after?.line) return;
            this.changedAt = Date.now();
            print(`  ${after?.line ?? `${before && nameOf(before.resource)}: deleted`}`);
          },
        }),
    );
  }

  get synced(): boolean {
    return this.informers.every(({ synced }) => synced);
  }

  get samples(): Sample[] {
    return this.informers.flatMap(({ entries }) => [...entries.values()]);
  }

  /** Returns kubectl and helm commands that the user can try on the samples. */
  suggestions(): string[] {
    const list = `kubectl get ${this.informers.map(({ resource }) => resource.plural).join(',')} --all-namespaces`;
    const sample = this.samples.at(-1)?.resource;
    if (!sample) return [list];
    const { apiVersion, kind, metadata, status } = sample;
    const release = status?.deployedRelease;
    return [
      list,
      `kubectl edit ${kind.toLowerCase()}.${groupOf(apiVersion)}/${metadata.name}${namespaceFlag(metadata.namespace)}`,
      ...(release ? [`helm history ${release.name}${namespaceFlag(release.namespace)}`] : []),
    ];
  }

  stop(): void {
    for (const informer of this.informers) informer.stop();
  }
}

function namespaceFlag(namespace: string | undefined): string {
  return namespace && namespace !== 'default' ? ` --namespace ${namespace}` : '';
}
