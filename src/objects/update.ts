// How a live object is updated to a new revision. Helm's own patch starts from the last good revision alone, takes two
// ports with one number for one, and knows nothing of `stringData` or of fields that exclude each other. So helm sends
// each object whole, and the patch is worked out here.
import {
  canonicalJson,
  forEachValue,
  isJsonObject,
  setMember,
  valueAt,
  type Json,
  type JsonObject,
  type JsonPath,
} from '../formats/json.ts';
import { threeWayPatch, withoutNulls } from '../formats/merge-patch.ts';
import type { KubeObject } from '../kube/object.ts';
import { withStoredData } from '../redact/secret-data.ts';
import { hasAllOf, isIgnored, isPlaceholder } from './drift.ts';
import { displacedFields } from './exclusive-fields.ts';
import { othersFieldTest } from './managed-fields.ts';
import { hasMergeKeys, mergeKeysOf, mergeKeyValuesOf } from './merge-keys.ts';

/** One object: as the new revision has it, as the cluster has it, and as the revisions that may have set it had it. */
export interface ObjectVersions {
  desired: KubeObject;
  live: KubeObject;
  earlier: KubeObject[];
}

/** The same for one field. `earlier` has an entry for each of those revisions. */
interface Field {
  path: JsonPath;
  desired?: Json;
  live?: Json;
  earlier: (Json | undefined)[];
}

/** Others add their own keys to these maps, so dropping one from the manifest removes only the keys that it had. */
const SHARED_MAPS = new Set(['metadata', 'labels', 'annotations', 'data', 'binaryData', 'nodeSelector']);

/**
 * The JSON merge patch that gives the live object all that is desired, and takes away what only earlier revisions set.
 * What others have added stays.
 */
export function updatePatchOf(versions: ObjectVersions): JsonObject {
  const root = rootOf(versions);
  const live = root.live as JsonObject;
  const patch = threeWayPatch({ applied: live, wanted: merge(root, versions.live) as JsonObject, live });
  let hasList = false;
  forEachValue(patch, (value) => (hasList ||= Array.isArray(value)));
  // A merge patch replaces a whole list, and would undo what somebody has added since it was read.
  const { resourceVersion = null } = versions.live.metadata;
  return hasList ? { ...patch, metadata: { ...(patch.metadata as JsonObject), resourceVersion } } : patch;
}

/**
 * The desired object with the live value of each field that somebody else has changed and may change: one at these
 * paths, or one that the chart leaves blank for a controller to fill.
 */
export function withOthersFields(versions: ObjectVersions, paths: string[][]): KubeObject {
  const isOthers = othersFieldTest(versions.live);
  const keep = (field: Field): Json | undefined => {
    const { path, desired, live, earlier } = field;
    if (isJsonObject(live) && isJsonObject(desired)) return mapFields(field, keysOf([desired, ...earlier]), keep);
    if (isIgnored(paths, path) || (isPlaceholder(desired ?? null, path) && earlier.includes(desired))) {
      if (earlier.some((each) => isEqual(each, live))) return desired;
      // The API server also changes values, by adding defaults or by writing `1Gi` for `1024Mi`. An edit overrules that.
      const isEdited = !earlier.some((each) => isEqual(each, desired));
      return isEdited && live !== undefined && !isOthers(path) ? desired : live;
    }
    if (!isListOfMaps(desired) || !isListOfMaps(live)) return desired;
    const items = itemsOf(field, mergeKeysOf(versions.live, path) ?? ['name']);
    return items.flatMap((item) => (item.desired && item.live ? keep(item) : item.desired) ?? []);
  };
  const { apiVersion, kind, metadata } = versions.desired;
  const kept = keep(rootOf(versions)) as JsonObject;
  return { ...kept, apiVersion, kind, metadata: { ...metadata, ...(kept.metadata as JsonObject) } };
}

/** A null in a manifest is a field that is not set, as when the object is created. */
function rootOf({ desired, live, earlier }: ObjectVersions): Field {
  const contentOf = (object: KubeObject): Json => {
    const { apiVersion, kind, metadata, ...content } = withStoredData(object);
    const { labels = null, annotations = null, finalizers = null, ownerReferences = null } = metadata;
    return withoutNulls({ ...content, metadata: { labels, annotations, finalizers, ownerReferences } } as Json);
  };
  const before = earlier.length > 0 ? earlier.map(contentOf) : [undefined];
  return { path: [], desired: contentOf(desired), live: contentOf(live), earlier: before };
}

function merge(field: Field, type: KubeObject): Json | undefined {
  const { path, desired, live, earlier } = field;
  if (live === undefined) return desired;
  if (desired === undefined && earlier.every((each) => each === undefined)) return live;
  const mergeChild = (child: Field): Json | undefined => merge(child, type);

  if (isJsonObject(live) && (desired === undefined ? SHARED_MAPS.has(String(path.at(-1))) : isJsonObject(desired))) {
    const displaced = isJsonObject(desired) ? displacedFields(desired, live, path) : [];
    const keys = keysOf([live, desired]).filter((key) => !displaced.includes(key));
    const map = mapFields(field, keys, mergeChild);
    return desired === undefined && Object.keys(map).length === 0 ? undefined : map;
  }
  if (!Array.isArray(live) || !Array.isArray(desired ?? [])) return desired;

  const keys = mergeKeysOf(type, path);
  if (keys) {
    const list = itemsOf(field, keys).flatMap((item) => mergeChild(item) ?? []);
    return desired === undefined && list.length === 0 ? undefined : list;
  }
  // Any other list is replaced. But controllers add to those of a custom object or a ServiceAccount, and a Pod's cannot be changed back.
  const mayHaveMore = !hasMergeKeys(type.apiVersion) || ['Pod', 'ServiceAccount'].includes(type.kind);
  const isUnchanged = desired !== undefined && earlier.every((each) => isEqual(each, desired));
  return mayHaveMore && isUnchanged && hasAllOf(desired, live, path) ? live : desired;
}

function mapFields(
  { path, desired, live, earlier }: Field,
  keys: string[],
  valueOf: (child: Field) => Json | undefined,
): JsonObject {
  const map: JsonObject = {};
  for (const key of keys) {
    const step = [key];
    const [wanted, present] = [valueAt(desired, step), valueAt(live, step)];
    const value =
      wanted === present
        ? wanted
        : valueOf({
            path: [...path, key],
            desired: wanted,
            live: present,
            earlier: earlier.map((each) => valueAt(each, step)),
          });
    if (value !== undefined) setMember(map, key, value);
  }
  return map;
}

/**
 * The desired items of a list in their order, and the live items that no revision has set, each after the item that it
 * follows now. Without keys, an item is identified by its whole value.
 */
function itemsOf({ path, desired, live, earlier }: Field, keys: string[]): Field[] {
  const [wanted, present, before] = [byId(desired, keys), byId(live, keys), earlier.map((list) => byId(list, keys))];
  const indexes = new Map([...present.keys()].map((id, index) => [id, index]));
  const itemOf = (id: string): Field => ({
    path: [...path, indexes.get(id) ?? -1],
    desired: wanted.get(id),
    live: present.get(id),
    earlier: before.map((items) => items.get(id)),
  });
  // A port whose number was changed by hand still has its name, which must be unique.
  const nameOf = (item: Json): Json => valueAt(item, ['name']) ?? (keys.includes('port') ? '' : item);
  const names = new Set(
    path.at(-1) === 'ports' ? [wanted, ...before].flatMap((items) => [...items.values()].map(nameOf)) : [],
  );

  const followers = new Map<string, string[]>([['', []]]);
  let previous = '';
  for (const [id, item] of present) {
    if (wanted.has(id)) followers.set((previous = id), []);
    else if (!before.some((items) => items.has(id)) && !names.has(nameOf(item))) followers.get(previous)?.push(id);
  }
  return [...(followers.get('') ?? []), ...[...wanted.keys()].flatMap((id) => [id, ...(followers.get(id) ?? [])])].map(
    itemOf,
  );
}

/** Kubernetes allows two variables of one name, so a repeated key is told apart by its count. */
function byId(list: Json | undefined, keys: string[]): Map<string, Json> {
  const counts = new Map<string, number>();
  const items = new Map<string, Json>();
  for (const item of Array.isArray(list) ? list : []) {
    const key = canonicalJson(keys.length > 0 ? mergeKeyValuesOf(item, keys) : item);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    items.set(`${key}${counts.get(key)}`, item);
  }
  return items;
}

function keysOf(maps: (Json | undefined)[]): string[] {
  return [...new Set(maps.flatMap((map) => (isJsonObject(map) ? Object.keys(map) : [])))];
}

function isListOfMaps(value: Json | undefined): boolean {
  return Array.isArray(value) && value.every(isJsonObject);
}

function isEqual(left: Json | undefined, right: Json | undefined): boolean {
  return canonicalJson(left) === canonicalJson(right);
}
