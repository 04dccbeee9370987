// The API server records in `metadata.managedFields` which client, or field manager, last wrote each field. A set of
// fields is a tree whose names are `f:KEY` for a key of a map, and `k:{"name":"web"}` for an item of a list.
import { canonicalJson, isJsonObject, valueAt, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import type { KubeObject, Metadata } from '../kube/object.ts';

/** The API server names the manager of the operator's patches after its User-Agent. */
const OPERATOR = 'chartwright';
const HELM = 'helm';

type Entry = NonNullable<Metadata['managedFields']>[number] & {
  operation?: string;
  apiVersion?: string;
  time?: string;
};

/** Programs that embed Helm write under their own names, such as Operator SDK's `helm-operator`. */
function isHelm({ manager }: Entry): boolean {
  return manager?.startsWith(HELM) ?? false;
}

/** Whether Helm has written to the object since the second in which it was created. */
export function wasUpdatedByHelm({ managedFields = [], creationTimestamp = '' }: Metadata): boolean {
  return managedFields.some((entry: Entry) => isHelm(entry) && (entry.time ?? '') > creationTimestamp);
}

/** Returns a function that tells whether Helm was the last to write the field at a path of the live object. */
export function helmFieldTest(live: KubeObject): (path: JsonPath) => boolean {
  return fieldTest(live, (live.metadata.managedFields ?? []).filter(isHelm));
}

/** Likewise for anybody but Helm and the operator. For a map or a list, it is enough that they have written a part. */
export function othersFieldTest(live: KubeObject): (path: JsonPath) => boolean {
  const entries = (live.metadata.managedFields ?? []).filter((entry) => !isHelm(entry) && entry.manager !== OPERATOR);
  return fieldTest(live, entries);
}

/** The field managers that have last written the fields at these paths. A field that was removed has none. */
export function managersOf(live: KubeObject, paths: JsonPath[]): string[] {
  const entries = (live.metadata.managedFields ?? []).filter((entry) => paths.some(fieldTest(live, [entry])));
  return [...new Set(entries.flatMap(({ manager }) => manager ?? []))];
}

function fieldTest(live: KubeObject, entries: Entry[]): (path: JsonPath) => boolean {
  const roots = entries.map(({ fieldsV1 }) => fieldsV1 as Json | undefined);
  const lists = new Map<JsonObject, ItemLookup>();
  const manages = (root: Json | undefined, path: JsonPath): boolean => {
    let fields = root;
    let value: unknown = live;
    for (const step of path) {
      if (!isJsonObject(fields)) return false;
      value = valueAt(value, [step]);
      if (typeof step === 'string') {
        fields = fields[`f:${step}`];
      } else {
        const lookup = lists.get(fields) ?? indexItems(fields);
        lists.set(fields, lookup);
        fields = lookup(value);
      }
    }
    return isJsonObject(fields);
  };
  return (path) => roots.some((root) => manages(root, path));
}

/** Finds the managed fields of one item of a list. */
type ItemLookup = (item: unknown) => Json | undefined;

function indexItems(list: JsonObject): ItemLookup {
  const byKey = new Map<string, Json>();
  // All items of a list are identified by the same fields, unless one of those is optional.
  const keyFields = new Map<string, string[]>();
  for (const [name, fields] of Object.entries(list)) {
    if (!name.startsWith('k:')) continue;
    const key = JSON.parse(name.slice(2)) as JsonObject;
    byKey.set(canonicalJson(key), fields);
    keyFields.set(Object.keys(key).join(), Object.keys(key));
  }
  return (item) =>
    [...keyFields.values()]
      .map((names) => Object.fromEntries(names.map((name) => [name, valueAt(item, [name]) ?? null])))
      .map((key) => byKey.get(canonicalJson(key)))
      .find((fields) => fields !== undefined);
}

/**
 * Server-side apply removes a field that a chart has dropped only if the manager `helm` applied it, and no other manager
 * has it. This returns `managedFields` in which that manager has the fields that the operator repaired, or that Helm
 * wrote without server-side apply. It returns undefined if there are none. `desired` is the object in the manifest.
 */
export function withFieldsMovedToHelm(live: Metadata, desired: Metadata): Entry[] | undefined {
  const entries: Entry[] = live.managedFields ?? [];
  const applied = entries.find(({ manager, operation }) => manager === HELM && operation === 'Apply');
  const updates = entries.filter(
    (entry) => entry.operation === 'Update' && !entry.subresource && (isHelm(entry) || entry.manager === OPERATOR),
  );
  const receiver = applied ?? { ...updates[0], manager: HELM, operation: 'Apply', fieldsV1: {} };
  let received: JsonObject | undefined;
  const others = entries.flatMap((entry) => {
    if (entry === applied) return [];
    // The fields of one API version may have other names in another.
    if (!updates.includes(entry) || entry.apiVersion !== receiver.apiVersion) return [entry];
    const { moved, kept } = splitFields(entry.fieldsV1 as JsonObject, desired);
    if (Object.keys(moved).length === 0) return [entry];
    received = unionOf(received ?? (receiver.fieldsV1 as JsonObject), moved);
    return Object.keys(kept).length > 0 ? [{ ...entry, fieldsV1: kept }] : [];
  });
  return received && [{ ...receiver, fieldsV1: received }, ...others];
}

/** Owner references, finalizers, and the labels and annotations that an operator added must outlast an upgrade. */
function splitFields(fields: JsonObject, desired: Metadata): { moved: JsonObject; kept: JsonObject } {
  const { 'f:metadata': metadata = {}, 'f:status': status, ...content } = fields;
  const moved: JsonObject = {};
  const kept = { ...(metadata as JsonObject) };
  for (const map of ['labels', 'annotations'] as const) {
    const all = Object.entries(kept[`f:${map}`] ?? {}) as [string, Json][];
    const isInManifest = ([name]: [string, Json]): boolean => valueAt(desired[map], [name.slice(2)]) !== undefined;
    const [fromManifest, added] = [all.filter(isInManifest), all.filter((field) => !isInManifest(field))];
    if (fromManifest.length > 0) moved[`f:${map}`] = Object.fromEntries(fromManifest);
    if (added.length > 0) kept[`f:${map}`] = Object.fromEntries(added);
    else delete kept[`f:${map}`];
  }
  const asMetadata = (part: JsonObject): JsonObject => (Object.keys(part).length > 0 ? { 'f:metadata': part } : {});
  return {
    moved: { ...content, ...asMetadata(moved) },
    kept: { ...asMetadata(kept), ...(status !== undefined && { 'f:status': status }) },
  };
}

/** The union of two sets of fields. `{}` is a field itself, which is written as `.` once it has fields below it. */
function unionOf(left: JsonObject, right: JsonObject): JsonObject {
  const union = { ...left };
  for (const [name, fields] of Object.entries(right) as [string, JsonObject][]) {
    const known = union[name] as JsonObject | undefined;
    const isLeafInOne = known && (Object.keys(known).length === 0) !== (Object.keys(fields).length === 0);
    union[name] = known ? { ...unionOf(known, fields), ...(isLeafInOne && { '.': {} }) } : fields;
  }
  return union;
}
