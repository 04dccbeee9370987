import { ignoring } from './api-error.ts';
import type { KubeClient } from './client.ts';
import { apiPath, type ApiResource } from './object.ts';

/** How long a kind that was found stays cached. */
const FOUND_TTL_MS = 600_000;
/** A kind that was not found is looked up again this soon, because its CRD may be installed at any moment. */
const NOT_FOUND_TTL_MS = 500;
/** How long a search of all API groups stays cached. Such a search takes about thirty requests. */
const ALL_GROUPS_TTL_MS = 10_000;

export interface DiscoveredResource extends ApiResource {
  /** Whether the kind has a status subresource. */
  hasStatus: boolean;
  verbs: string[];
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs: string[] }[];
}

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[]; preferredVersion: { groupVersion: string } }[];
}

/** Finds out which kinds the cluster serves. It requests one API version at a time, and caches the responses. */
export class Discovery {
  private readonly responses = new Map<string, { requestedAt: number; response: Promise<unknown> }>();

  /** By the list in a cached response. */
  private readonly described = new WeakMap<object, DiscoveredResource[]>();

  constructor(private readonly client: KubeClient) {}

  /** Looks up a kind in one API version. `maxAge` is the oldest cached response to accept, in milliseconds. */
  async find(
    { apiVersion, kind }: { apiVersion: string; kind: string },
    maxAge = FOUND_TTL_MS,
  ): Promise<DiscoveredResource | undefined> {
    const within = async (age: number): Promise<DiscoveredResource | undefined> =>
      (await this.resourcesOf(apiVersion, age)).find((resource) => resource.kind === kind);
    return (await within(maxAge)) ?? (await within(Math.min(maxAge, NOT_FOUND_TTL_MS)));
  }

  /**
   * Looks up a kind without knowing its version. Without a `group`, it returns a match from each group that has one.
   */
  async search({ group, kind }: { group?: string; kind: string }): Promise<DiscoveredResource[]> {
    const groups = await this.byGroup(group === undefined ? ALL_GROUPS_TTL_MS : NOT_FOUND_TTL_MS, group);
    return groups.flatMap(
      (resources) => resources.find((resource) => resource.kind.toLowerCase() === kind.toLowerCase()) ?? [],
    );
  }

  /** Every kind that the cluster serves, once for each of its versions. */
  async all(): Promise<DiscoveredResource[]> {
    return (await this.byGroup(ALL_GROUPS_TTL_MS)).flat();
  }

  /** The kinds of each API group, or only of the group named `only`. A group's preferred version comes first. */
  private async byGroup(maxAge: number, only?: string): Promise<DiscoveredResource[][]> {
    const { groups = [] } = (await this.getCached<GroupList>('/apis', maxAge)) ?? {};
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
    const { resources = [] } = (await this.getCached<ResourceList>(apiPath(apiVersion), maxAge)) ?? {};
    const known = this.described.get(resources);
    if (known) return known;
    const described = resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs }) => ({
        apiVersion,
        kind,
        plural: name,
        namespaced,
        verbs,
        hasStatus: resources.some((other) => other.name === `${name}/status`),
      }));
    this.described.set(resources, described);
    return described;
  }

  private getCached<Body>(path: string, maxAge: number): Promise<Body | undefined> {
    let entry = this.responses.get(path);
    if (!entry || Date.now() - entry.requestedAt >= maxAge) {
      entry = { requestedAt: Date.now(), response: this.client.get(path) };
      entry.response.catch(() => this.responses.delete(path));
      this.responses.set(path, entry);
    }
    return entry.response as Promise<Body | undefined>;
  }
}
