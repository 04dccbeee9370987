import { forEachValue, isJsonObject, setMember, valueAt, type Json, type JsonObject } from '../../formats/json.ts';
import { hasMergeKeys, keysOfList } from '../merge-keys.ts';

/** The lists of plain values that Kubernetes merges, and the maps that it replaces as a whole. */
const MERGED_SETS = ['metadata.finalizers', 'spec.podCIDRs'];
const REPLACED_MAPS = ['PodDisruptionBudget.selector'];

/** Where in an object a merge is. */
interface Place {
  /** The key of the nearest list around it, or else the object's kind. */
  within: string;
  /** The key of the map around it. */
  parent: string;
  key: string;
  /** A custom resource has no merge keys, so its lists are replaced. */
  isBuiltIn: boolean;
}

/** The object with a strategic merge patch applied, or undefined if the patch deletes it. */
export function strategicMerge(object: JsonObject, patch: JsonObject): JsonObject | undefined {
  const isBuiltIn = hasMergeKeys(object.apiVersion as string);
  const place = { within: object.kind as string, parent: '', key: '', isBuiltIn };
  return mergeValue(object, patch, place) as JsonObject | undefined;
}

function mergeValue(original: Json | undefined, patch: Json, place: Place): Json | undefined {
  if (patch === null) return undefined;
  if (Array.isArray(patch)) return mergeList(Array.isArray(original) ? original : [], patch, place);
  if (!isJsonObject(patch)) return patch;
  const { $patch: directive, ...members } = patch;
  if (directive === 'delete') return undefined;
  const isReplaced =
    directive === 'replace' || (place.isBuiltIn && REPLACED_MAPS.includes(`${place.within}.${place.key}`));
  const merged = isJsonObject(original) && !isReplaced ? { ...original } : {};
  for (const [key, member] of Object.entries(members)) {
    const value = mergeValue(valueAt(merged, [key]), member, { ...place, parent: place.key, key });
    if (value === undefined) delete merged[key];
    else setMember(merged, key, value);
  }
  return merged;
}

function mergeList(original: Json[], patch: Json[], place: Place): Json[] {
  const { within, parent, key, isBuiltIn } = place;
  const items = patch.filter((item) => !isReplaceMarker(item));
  const kept = items.length < patch.length ? [] : original;
  const [mergeKey] = keysOfList(within, key) ?? [];
  if (isBuiltIn && mergeKey) return mergeByKey(kept, items, mergeKey, place);
  forEachValue(items, (_, name) => {
    if (name === '$patch')
      throw new Error(`${key} has no merge key, so its items cannot have $patch. Give the whole list, or a JSON patch`);
  });
  return isBuiltIn && MERGED_SETS.includes(`${parent}.${key}`) ? [...new Set([...kept, ...items])] : items;
}

/** New items go last, so that a pod keeps its default container, and a new variable can refer to the chart's. */
function mergeByKey(original: Json[], items: Json[], mergeKey: string, { key, isBuiltIn }: Place): Json[] {
  const idOf = (item: Json): Json | undefined => valueAt(item, [mergeKey]);
  const sameAs = (item: Json, list: Json[]): Json[] => list.filter((other) => idOf(other) === idOf(item));
  const deletions = items.filter((item) => valueAt(item, ['$patch']) === 'delete');
  const changes = items.filter((item) => !deletions.includes(item));
  const kept = original.filter((item) => sameAs(item, deletions).length === 0);
  for (const item of items) {
    if (idOf(item) === undefined) throw new Error(`each item of ${key} needs its ${mergeKey}`);
    // Kubernetes would delete both, or merge into the first, also if the patch names the protocol of the second.
    if (sameAs(item, original).length > 1 || (sameAs(item, kept).length > 0 && sameAs(item, changes).length > 1))
      throw new Error(`several items of ${key} have the same ${mergeKey}. Replace the list, or use a JSON patch`);
  }
  const merge = (before: Json | undefined, change: Json): Json =>
    mergeValue(before, change, { within: key, parent: '', key: '', isBuiltIn }) as Json;
  return [
    ...kept.map((item) => sameAs(item, changes).reduce(merge, item)),
    ...changes.filter((change) => sameAs(change, kept).length === 0).map((change) => merge(undefined, change)),
  ];
}

function isReplaceMarker(item: Json): boolean {
  return isJsonObject(item) && item.$patch === 'replace' && Object.keys(item).length === 1;
}
