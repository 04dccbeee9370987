// A release record does not say whether a post-renderer has changed its manifest. Only a render of the same inputs tells.
import { mapScalars, toDottedPath, toPointer, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { withoutNulls } from '../formats/merge-patch.ts';
import type { KubeObject } from '../kube/object.ts';
import { isSecret } from '../redact/secret-data.ts';
import { changedPaths } from '../values/changes.ts';

/** Flux adds labels to every object, and charts put checksums into annotations. */
const IGNORED_KEYS: unknown[] = ['labels', 'annotations'];

/**
 * Names the fields and objects in which a stored manifest differs from what an upgrade renders. What differs between an
 * upgrade and a first install does not count: it is random, or comes from `lookup` or the revision.
 */
export async function unexplainedFieldsOf(
  stored: KubeObject[],
  upgraded: KubeObject[],
  renderInstall: () => Promise<KubeObject[]>,
): Promise<string[]> {
  const differences = differencesOf(stored, upgraded);
  if (differences.length === 0) return [];
  // An object that only one of them has may have the revision in its name, and so stands for its kind.
  const pointerOf = ([kind = '', name = '', ...field]: JsonPath): string =>
    `${toPointer(field.length > 0 ? [kind, name, ...field] : [kind, ''])}/`;
  const varying = differencesOf(await renderInstall(), upgraded).map(pointerOf);
  const varies = (pointer: string): boolean =>
    varying.some((each) => pointer.startsWith(each) || each.startsWith(pointer));
  return differences
    .filter((path) => !varies(pointerOf(path)))
    .map(([kind, name, ...field]) => `${field.length > 0 ? `${toDottedPath(field)} of ` : ''}${kind} ${name}`);
}

/** Each path starts with an object's kind and name, because a post-renderer may change their order. */
function differencesOf(left: KubeObject[], right: KubeObject[]): JsonPath[] {
  const [before, after] = [contentsOf(left), contentsOf(right)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((id) => {
    const paths = before.has(id) && after.has(id) ? changedPaths(before.get(id), after.get(id)) : [[]];
    return paths
      .filter((path) => !path.some((key) => IGNORED_KEYS.includes(key)))
      .map((path) => [...id.split('/'), ...path]);
  });
}

/** Any post-renderer makes Helm 4 change the whitespace of some texts. */
function contentsOf(objects: KubeObject[]): Map<string, Json> {
  const contentOf = ({ apiVersion, metadata, ...content }: KubeObject): Json =>
    mapScalars(withoutNulls(content as JsonObject), (each) =>
      typeof each === 'string' ? each.replace(/\s+/g, '') : each,
    );
  return new Map(
    objects
      .filter((object) => !isSecret(object))
      .map((object) => [`${object.kind}/${object.metadata.name}`, contentOf(object)]),
  );
}
