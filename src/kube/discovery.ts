import type { KubeClient } from './client.ts';
import { apiPath, type ApiResource } from './object.ts';

const HIT_LIFE_MS = 600_000;
/** A kind that was not found is asked for again this soon, because CRDs come later. */
const MISS_LIFE_MS = 500;

export interface DiscoveredResource extends ApiResource {
  hasStatus: boolean;
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[]; preferredVersion: { groupVersion: string } }[];
}

/** Which kinds the cluster serves, asked one API version at a time. */
export class Discovery {
  private readonly answers = new Map<string, { at: number; answer: Promise<unknown> }>();

  constructor(private readonly client: KubeClient) {}

  /** `maxAge` bounds, in milliseconds, how old the server's answer may be. */
  async find(
    { apiVersion, kind }: { apiVersion: string; kind: string },
    maxAge = HIT_LIFE_MS,
  ): Promise<DiscoveredResource | undefined> {
    const within = async (age: number): Promise<DiscoveredResource | undefined> =>
      (await this.resourcesOf(apiVersion, age)).find((resource) => resource.kind === kind);
    return (await within(maxAge)) ?? (await within(Math.min(maxAge, MISS_LIFE_MS)));
  }

  /** The kind under whichever version serves it, in the given group or else in every group that has it. */
  async search({ group, kind }: { group?: string; kind: string }): Promise<DiscoveredResource[]> {
    const within = async (age: number): Promise<DiscoveredResource[]> => {
      const { groups = [] } = (await this.ask<GroupList>('/apis', age)) ?? {};
      const core = { name: '', versions: [], preferredVersion: { groupVersion: 'v1' } };
      const candidates = [core, ...groups].filter(({ name }) => group === undefined || name === group);
      const found = await Promise.all(
        candidates.map(async ({ preferredVersion, versions }) => {
          const lists = [preferredVersion, ...versions].map(({ groupVersion }) => this.resourcesOf(groupVersion, age));
          // One broken aggregated API must not hide the kinds of other groups.
          const all = await Promise.all(lists).catch((error: unknown) => {
            if (group !== undefined) throw error;
            return [];
          });
          return all.flat().find((resource) => resource.kind.toLowerCase() === kind.toLowerCase()) ?? [];
        }),
      );
      return found.flat();
    };
    const known = await within(HIT_LIFE_MS);
    return known.length > 0 ? known : within(MISS_LIFE_MS);
  }

  /** Drops every answer, for when an API may have been removed. */
  forget(): void {
    this.answers.clear();
  }

  private async resourcesOf(apiVersion: string, maxAge: number): Promise<DiscoveredResource[]> {
    const { resources = [] } = (await this.ask<ResourceList>(apiPath(apiVersion), maxAge)) ?? {};
    return resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({
        apiVersion,
        kind,
        plural: name,
        namespaced,
        hasStatus: resources.some((other) => other.name === `${name}/status`),
      }));
  }

  private ask<Answer>(path: string, maxAge: number): Promise<Answer | undefined> {
    let entry = this.answers.get(path);
    if (!entry || Date.now() - entry.at >= maxAge) {
      entry = { at: Date.now(), answer: this.client.get(path) };
      entry.answer.catch(() => this.answers.delete(path));
      this.answers.set(path, entry);
    }
    return entry.answer as Promise<Answer | undefined>;
  }
}
