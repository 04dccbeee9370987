import { ignoring } from './api-error.ts';
import type { KubeClient } from './client.ts';
import { apiPath, type ApiResource } from './object.ts';

const HIT_LIFE_MS = 600_000;
/** A kind that was not found is asked for again this soon, because CRDs come later. */
const MISS_LIFE_MS = 500;
/** Asking every group takes some thirty requests. */
const SURVEY_LIFE_MS = 10_000;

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
    const groups = await this.byGroup(group === undefined ? SURVEY_LIFE_MS : MISS_LIFE_MS, group);
    return groups.flatMap(
      (resources) => resources.find((resource) => resource.kind.toLowerCase() === kind.toLowerCase()) ?? [],
    );
  }

  /** Every kind under every version. */
  async all(): Promise<DiscoveredResource[]> {
    return (await this.byGroup(SURVEY_LIFE_MS)).flat();
  }

  /** Each group's kinds, those of its preferred version first. */
  private async byGroup(maxAge: number, only?: string): Promise<DiscoveredResource[][]> {
    const { groups = [] } = (await this.ask<GroupList>('/apis', maxAge)) ?? {};
    const core = { name: '', versions: [], preferredVersion: { groupVersion: 'v1' } };
    const wanted = [core, ...groups].filter(({ name }) => only === undefined || name === only);
    return Promise.all(
      wanted.map(async ({ preferredVersion, versions }) => {
        const lists = [preferredVersion, ...versions].map(({ groupVersion }) => this.resourcesOf(groupVersion, maxAge));
        // One broken aggregated API must not hide the kinds of other groups.
        return (await Promise.all(lists).catch(only === undefined ? ignoring(503) : ignoring()))?.flat() ?? [];
      }),
    );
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
