import type { Site } from './fleet.ts';

/** Something that turns values into releases: an operator, or helm alone. */
export interface Contender {
  /** How many calls of `install` or `edit` to have under way at once. */
  readonly concurrency: number;
  start(): Promise<void>;
  stop(): Promise<void>;
  install(site: Site): Promise<unknown>;
  /** Sets a pod annotation, so that the Deployment rolls. */
  edit(site: Site, stamp: string): Promise<unknown>;
  isInstalled(site: Site): boolean;
  /** Its processes right now. */
  pids(): number[];
  /** A total that only grows, ended processes included. */
  cpuSeconds(): number;
}

export function valuesWith(stamp: string): object {
  return { podAnnotations: { stamp } };
}
