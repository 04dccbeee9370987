import { canonicalJson, isJsonObject, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { parseQuantity } from '../formats/quantity.ts';
import type { KubeObject } from '../kube/object.ts';
import { withStoredData } from '../redact/secret-data.ts';
import { displacedFields } from './exclusive-fields.ts';
import { pairItems } from './list-items.ts';
import { helmFieldTest, wasUpdatedByHelm } from './managed-fields.ts';

/** The fields under which Kubernetes' own kinds keep quantities. */
const QUANTITY_FIELDS = new Set<string | number>(['resources', 'limits', 'hard', 'sizeLimit']);

/** A field in which the live object differs from the manifest, as the JSON patch operation that restores it. */
export interface FieldDiff {
  op: 'add' | 'replace' | 'remove';
  /** List indexes are those of the live object. */
  path: JsonPath;
  value: Json;
  /**
   * managedFields names Helm as the writer of the live value. So either a webhook or the API server changed what Helm
   * sent, or the value comes from another revision than the deployed one.
   */
  writtenByHelm?: boolean;
}

interface Comparison {
  isHelmField: (path: JsonPath) => boolean;
  /** The differences found so far. */
  diffs: FieldDiff[];
}

/**
 * The fields of `desired` that are missing or different in `live`, in the order to patch. Fields that only `live` has are
 * not listed, unless they exclude a desired one. `ignored` holds paths, in which `*` stands for any one step. The caller confirms the differences with a dry
 * run of their patch, which shows whether a webhook would change the values again.
 */
export function findFieldDiffs(desired: KubeObject, live: KubeObject, ignored: string[][] = []): FieldDiff[] {
  const { apiVersion, kind, status, metadata, ...content } = withStoredData(desired);
  const wanted = { ...content, metadata: { labels: metadata.labels, annotations: metadata.annotations } };
  const diffs: FieldDiff[] = [];
  compare(wanted as Json, live as unknown as Json, [], { isHelmField: helmFieldTest(live), diffs });
  // If Helm has only created the object and never updated it, a value that it wrote differs because of a webhook. That is
  // settled here, because some webhooks act only on creation, and the caller's dry run would not trigger them.
  const mayBeOfOtherRevision = wasUpdatedByHelm(live.metadata);
  return diffs.filter(
    ({ path, writtenByHelm }) => (mayBeOfOtherRevision || !writtenByHelm) && !isIgnored(ignored, path),
  );
}

export function isIgnored(ignored: string[][], path: JsonPath): boolean {
  return ignored.some(
    (steps) => steps.length <= path.length && steps.every((step, at) => step === '*' || step === String(path[at])),
  );
}

/** Whether a live value has all that the desired one has. */
export function hasAllOf(desired: Json, live: Json, path: JsonPath): boolean {
  const diffs: FieldDiff[] = [];
  compare(desired, live, path, { isHelmField: () => false, diffs });
  return diffs.length === 0;
}

function compare(desired: Json | undefined, live: Json | undefined, path: JsonPath, comparison: Comparison): void {
  if (desired === undefined || desired === null || isPlaceholder(desired, path)) return;
  if (live === undefined) {
    if (!isEmpty(desired)) comparison.diffs.push({ op: 'add', path, value: desired });
  } else if (isJsonObject(desired) && isJsonObject(live)) {
    for (const key of displacedFields(desired, live, path))
      comparison.diffs.push({ op: 'remove', path: [...path, key], value: null });
    for (const key of Object.keys(desired)) {
      const found = Object.hasOwn(live, key) ? live[key] : undefined;
      if (desired[key] !== found) compare(desired[key], found, [...path, key], comparison);
    }
  } else if (Array.isArray(desired) && Array.isArray(live) && desired.every(isJsonObject)) {
    compareItems(desired, live, path, comparison);
  } else if (canonicalJson(desired) !== canonicalJson(live) && !isSameQuantity(desired, live, path)) {
    comparison.diffs.push({ op: 'replace', path, value: desired, writtenByHelm: comparison.isHelmField(path) });
  }
}

function compareItems(desired: JsonObject[], live: Json[], path: JsonPath, { isHelmField, diffs }: Comparison): void {
  // Each pair is compared only once, or the time would double with each level of nested lists.
  const compared = new Map<number, FieldDiff[]>();
  const diffsOf = (desiredIndex: number, liveIndex: number): FieldDiff[] => {
    const pair = desiredIndex * live.length + liveIndex;
    let found = compared.get(pair);
    if (!found) {
      compared.set(pair, (found = []));
      compare(desired[desiredIndex], live[liveIndex], [...path, liveIndex], { isHelmField, diffs: found });
    }
    return found;
  };
  const partners = pairItems(desired, live, {
    matches: (desiredIndex, liveIndex) => diffsOf(desiredIndex, liveIndex).length === 0,
    nearlyMatches: (desiredIndex, liveIndex) =>
      diffsOf(desiredIndex, liveIndex).every(({ writtenByHelm }) => writtenByHelm),
  });
  partners.forEach((liveIndex, desiredIndex) => {
    if (liveIndex !== undefined) for (const diff of diffsOf(desiredIndex, liveIndex)) diffs.push(diff);
  });
  // Insertions come last, since they move the items after them.
  let length = live.length;
  desired.forEach((value, desiredIndex) => {
    if (partners[desiredIndex] === undefined)
      diffs.push({ op: 'add', path: [...path, Math.min(desiredIndex, length++)], value });
  });
}

/** The API server stores `0.5` as `500m`. A dry run would show that too, but it costs a request after every restart. */
function isSameQuantity(desired: Json, live: Json, path: JsonPath): boolean {
  if (typeof desired === 'object' || typeof live !== 'string') return false;
  const amount = path.some((step) => QUANTITY_FIELDS.has(step)) ? parseQuantity(live) : undefined;
  return amount !== undefined && amount === parseQuantity(String(desired));
}

/** The API server drops empty values when it stores an object. */
function isEmpty(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isJsonObject(value)
    ? Object.values(value).every(isEmpty)
    : value === '' || value === null || value === undefined;
}

/**
 * Charts leave a field blank for a workload or a controller to fill, such as a certificate in a Secret. In a pod
 * template, such as in `env`, an empty string is a setting like any other.
 */
export function isPlaceholder(value: Json, path: JsonPath): boolean {
  // An encoded newline, which older charts use as the placeholder of a CA bundle.
  if (value === 'Cg==') return path.at(-1) === 'caBundle';
  return value === '' && !(path[0] === 'spec' && (path[1] === 'template' || path[1] === 'jobTemplate'));
}
