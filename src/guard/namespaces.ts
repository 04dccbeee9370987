// Many charts render whatever objects their values describe, or pass a value to `tpl`, which can call `lookup`. These
// rules keep a spec from reaching past its namespace in that way.
import { Refusal } from '../api/reasons.ts';
import type { ObjectRef } from '../api/status.ts';
import { stringifyJson, type Json } from '../formats/json.ts';
import { among, describe } from '../objects/manifest.ts';
import { isAllowedIn, outsideRefusalOf } from './guard.ts';

/** What a chart does with the watch's values alone, and so is not a tenant's doing. */
export interface ChartReach {
  objects: ObjectRef[];
  /** The URL paths that it reads. */
  reads: Set<string>;
}

export class NamespaceLimit {
  private reach?: Promise<ChartReach>;

  /** `renderChartAlone` is called at most once, and only if the release goes beyond `allowed`. */
  constructor(
    readonly allowed: string[],
    private readonly renderChartAlone?: () => Promise<ChartReach>,
  ) {}

  /** Throws a `Refusal` unless the release may read at this path, or without one may write the object. */
  async check(object: Omit<ObjectRef, 'apiVersion'>, readPath = ''): Promise<void> {
    if (isAllowedIn(this.allowed, object.namespace)) return;
    const reach = await this.chartReach();
    const isChartsOwn = reach?.objects.some(({ namespace }) => namespace === object.namespace);
    if (!isChartsOwn && !reach?.reads.has(readPath)) throw outsideRefusalOf(object);
  }

  /** Checks the objects that a new revision adds. `spec` holds the values that come from the resource. */
  async checkObjects(added: ObjectRef[], spec: Json): Promise<void> {
    if (this.allowed.includes('*')) return;
    for (const ref of added) await this.check(ref);
    for (const ref of clusterObjectsIn(spec, added)) {
      if (among((await this.chartReach())?.objects ?? [])(ref)) continue;
      throw new Refusal(
        `${describe(ref)} is cluster-scoped, and comes from the spec. To allow that, set allowNamespaces: '*' in watches.yaml`,
      );
    }
  }

  private chartReach(): Promise<ChartReach> | undefined {
    return (this.reach ??= this.renderChartAlone?.());
  }
}

/** The cluster-scoped objects whose kind and name stand in the spec. A template in the spec can produce any name. */
export function clusterObjectsIn(spec: Json, refs: ObjectRef[]): ObjectRef[] {
  const clusterScoped = refs.filter(({ namespace }) => namespace === undefined);
  if (clusterScoped.length === 0) return [];
  const text = stringifyJson(spec);
  // This matches a key of a map, and also a line of YAML in a string.
  const kinds = new Set([...text.matchAll(/kind[\\"']{0,4}:[\s\\"']{0,40}(\w+)/g)].map(([, kind]) => kind));
  return clusterScoped.filter(({ kind, name }) => kinds.has(kind) && (text.includes(name) || text.includes('{{')));
}
