import { ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import type { ApiResource, KubeObject } from '../kube/object.ts';

const RETRY_MS = 500;

/** Work that an object is waiting for. */
export interface Chore {
  /** While this stays the same, changes to the object do not restart the delay. */
  goal: string;
  delay?: number;
  run(client: KubeClient): Promise<unknown>;
}

type Waiting = Chore & { resourceVersion?: string };

/** Does each object's chore until the object has none. Only objects that wait are kept. Returns how to stop. */
export function doChores(
  client: KubeClient,
  resource: ApiResource,
  choreOf: (object: KubeObject) => Chore | undefined,
): () => void {
  const timers = new Map<string, NodeJS.Timeout>();
  let stopped = false;

  const attempt = async (key: string): Promise<void> => {
    timers.delete(key);
    try {
      await informer.entries.get(key)?.run(client).catch(ignoring(404));
    } catch {
      if (!stopped && !timers.has(key)) schedule(key, RETRY_MS);
    }
  };
  const schedule = (key: string, delay: number): void => {
    timers.set(
      key,
      setTimeout(() => void attempt(key), delay),
    );
  };
  const informer = new Informer<Waiting>({
    client,
    resource,
    keep(object) {
      const chore = choreOf(object);
      return chore && { ...chore, resourceVersion: object.metadata.resourceVersion };
    },
    onChange({ key, before, after }) {
      if (before?.goal === after?.goal) return;
      clearTimeout(timers.get(key));
      timers.delete(key);
      if (after) schedule(key, after.delay ?? 0);
    },
  });

  return () => {
    stopped = true;
    informer.stop();
    timers.forEach((timer) => clearTimeout(timer));
  };
}
