import { Document, stringify, visit } from 'yaml';
import type { ObjectRef } from '../api/status.ts';
import { escapeForGoYaml, parseHelmYaml } from '../formats/helm-yaml.ts';
import { isJsonObject, stringifyJson, type Json } from '../formats/json.ts';
import { RecentDocuments } from '../formats/recent-documents.ts';
import { timeSlices, type YieldIfDue } from '../formats/time-slice.ts';
import { YamlTooLarge } from '../formats/yaml-values.ts';
import { RecordTooLarge, type ReleaseRecord } from '../helm/records.ts';
import type { Discovery } from '../kube/discovery.ts';
import { groupOf, isCustom, type KubeObject, type Metadata } from '../kube/object.ts';
import { isSecret, withMaskedData } from '../redact/secret-data.ts';

/** Writing YAML is slow, so the masked Secrets of a longer document are written as JSON, which is YAML too. */
const MAX_REWRITTEN_LENGTH = 16 * 1024;
const MAX_OBJECTS_NAMED = 10;
const ORDINARY_WORD = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*$/i;

const recentDocuments = new RecentDocuments();

/** The YAML documents of a release's manifest. */
export function splitManifest(manifest = ''): string[] {
  return manifest.split(/^---[ \t]*\r?$/m).filter((document) => document.trim() !== '');
}

/** The objects in one document of a manifest, with each `List` replaced by its items, as Helm does. */
export async function loadDocument(document: string, yieldIfDue: YieldIfDue): Promise<KubeObject[]> {
  await yieldIfDue();
  try {
    return (await recentDocuments.load(document)).flatMap((each) => unwrap(each));
  } catch (error) {
    if (!(error instanceof YamlTooLarge)) throw error;
    const source = /^# Source: (.{1,200})/m.exec(document)?.[1] ?? 'the manifest';
    throw new RecordTooLarge(
      `a document of ${source} is too large: ${error.message}. Change the spec so that the chart renders less`,
    );
  }
}

/** The objects in a manifest. Rejects with `RecordTooLarge` if one of its documents is too large to parse. */
export async function loadAllObjects(manifest: string | undefined): Promise<KubeObject[]> {
  const yieldIfDue = timeSlices();
  const objects: KubeObject[][] = [];
  for (const document of splitManifest(manifest)) objects.push(await loadDocument(document, yieldIfDue));
  return objects.flat();
}

/** The same without the documents that are too large, so that they cannot block a rollback or a deletion. */
export function loadObjects(manifest: string | undefined): Promise<KubeObject[]> {
  return loadParsable(splitManifest(manifest));
}

export function loadHooks({ hooks }: ReleaseRecord): Promise<KubeObject[]> {
  return loadParsable((hooks ?? []).map(({ manifest }) => manifest ?? ''));
}

async function loadParsable(documents: string[]): Promise<KubeObject[]> {
  const yieldIfDue = timeSlices();
  const objects: KubeObject[][] = [];
  for (const document of documents) {
    try {
      objects.push(await loadDocument(document, yieldIfDue));
    } catch (error) {
      if (!(error instanceof RecordTooLarge)) throw error;
    }
  }
  return objects.flat();
}

/**
 * A manifest in which each object is replaced by what `change` returns, or left out if that is undefined. Documents
 * whose objects are returned as they are keep their text. Resolves with undefined if all do.
 */
export async function rewriteManifest(
  manifest: string | undefined,
  change: (object: KubeObject) => Promise<KubeObject | undefined>,
): Promise<string | undefined> {
  const documents: string[] = [];
  const yieldIfDue = timeSlices();
  let isChanged = false;
  for (const document of splitManifest(manifest)) {
    await yieldIfDue();
    const objects = await loadObjects(document);
    const changed = await Promise.all(objects.map(change));
    const isSame = objects.every((object, index) => object === changed[index]);
    isChanged ||= !isSame;
    if (isSame) documents.push(document);
    else documents.push(...changed.flatMap((object) => (object ? `\n${toManifestDocument(object)}` : [])));
  }
  return isChanged ? documents.join('\n---') : undefined;
}

/** For commands. It blocks the event loop, so the operator uses `loadObjects`. */
export function objectsIn(manifest = '', { keepUnnamed = false } = {}): KubeObject[] {
  return parseHelmYaml(manifest).flatMap((document) => unwrap(document, keepUnnamed));
}

export function hooksIn({ hooks }: ReleaseRecord): KubeObject[] {
  return (hooks ?? []).flatMap(({ manifest }) => objectsIn(manifest));
}

function unwrap(document: Json, keepUnnamed = false): KubeObject[] {
  if (!isJsonObject(document)) return [];
  if (Array.isArray(document.items)) return document.items.flatMap((item) => unwrap(item, keepUnnamed));
  const { apiVersion, kind, metadata } = document;
  const isObject = typeof apiVersion === 'string' && typeof kind === 'string' && isJsonObject(metadata);
  return isObject && (keepUnnamed || metadata.name) ? [document as unknown as KubeObject] : [];
}

/** Where Helm puts the object: in the release's namespace unless it names one, and in none if its kind has none. */
export async function refOf(object: KubeObject, releaseNamespace: string, discovery: Discovery): Promise<ObjectRef> {
  const { apiVersion, kind, metadata } = object;
  const resource = await discovery.find(object);
  const namespace = resource?.namespaced === false ? undefined : metadata.namespace || releaseNamespace;
  // V8 stores a parsed string as a slice of its source, so without a copy the whole manifest would stay in memory.
  return structuredClone({ apiVersion, kind, namespace, name: metadata.name });
}

export async function refsOf(
  objects: KubeObject[],
  releaseNamespace: string,
  discovery: Discovery,
): Promise<ObjectRef[]> {
  const yieldIfDue = timeSlices();
  const refs: ObjectRef[] = [];
  for (const object of objects) {
    await yieldIfDue();
    refs.push(await refOf(object, releaseNamespace, discovery));
  }
  return refs;
}

/** An object of a manifest. Its metadata has the namespace that Helm would give it. */
export interface ManifestObject {
  ref: ObjectRef;
  object: KubeObject;
}

interface ManifestScope {
  release: { namespace: string };
  discovery: Discovery;
}

export async function loadManifest(manifest: string | undefined, scope: ManifestScope): Promise<ManifestObject[]> {
  return withRefs(await loadObjects(manifest), scope);
}

/** The events at which an object is a hook, such as `pre-install`. None for any other object. */
export function hookEventsOf({ annotations }: Metadata): string[] {
  return annotations?.['helm.sh/hook']?.split(',').map((event) => event.trim().toLowerCase()) ?? [];
}

export function isDeletedOnSuccess({ metadata }: KubeObject): boolean {
  return /hook-succeeded/i.test(metadata.annotations?.['helm.sh/hook-delete-policy'] ?? '');
}

export async function withRefs(
  objects: KubeObject[],
  { release, discovery }: ManifestScope,
): Promise<ManifestObject[]> {
  return (await refsOf(objects, release.namespace, discovery)).map((ref, index) => {
    const object = objects[index] as KubeObject;
    return { ref, object: { ...object, metadata: { ...object.metadata, namespace: ref.namespace } } };
  });
}

/** Returns a test of whether an object is among these. */
export function among(refs: ObjectRef[]): (ref: ObjectRef) => boolean {
  const identities = new Set(refs.map(identityOf));
  return (ref) => identities.has(identityOf(ref));
}

export function uniqueRefs<Ref extends ObjectRef>(refs: Ref[]): Ref[] {
  return [...new Map(refs.map((ref) => [identityOf(ref), ref])).values()];
}

/** A key that is the same for one object under every version of its API. */
export function identityOf({ apiVersion, kind, namespace = '', name }: ObjectRef): string {
  return `${groupOf(apiVersion)}/${kind}/${namespace}/${name}`;
}

export function describe({ kind, name }: ObjectRef): string {
  return `${kind} ${name}`;
}

/** Names the first objects, and counts the others. */
export function describeAll(refs: ObjectRef[], limit = MAX_OBJECTS_NAMED): string {
  const others = refs.length - limit;
  return refs.slice(0, limit).map(describe).join(', ') + (others > 0 ? ` and ${others} more` : '');
}

/** One document of a manifest with the data of its Secrets masked. A document without any keeps its text. */
export function maskDocument(document: string, objects: KubeObject[]): string {
  if (!objects.some(isSecret)) return `---${document}`;
  const write = (object: KubeObject): string =>
    document.length > MAX_REWRITTEN_LENGTH ? `${stringifyJson(object)}\n` : stringify(object);
  return objects.map((object) => `---\n${write(withMaskedData(object))}`).join('');
}

/** Whether an object does its work when it is created, and not again when it is updated. */
export function runsOnce(type: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return !isCustom(type) && ['Job', 'Pod'].includes(type.kind);
}

/** Go and this library disagree on which plain scalars are numbers or booleans, so all but ordinary words are quoted. */
export function toManifestDocument(object: KubeObject): string {
  const document = new Document(object, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && !ORDINARY_WORD.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return escapeForGoYaml(document.toString({ doubleQuotedAsJSON: true }));
}
