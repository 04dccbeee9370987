// A release record does not say whether a post-renderer has changed its manifest. Only a render of the same inputs tells.
import { mapScalars, toDottedPath, toPointer, type Json, type JsonPath } from '../formats/json.ts';
import { withoutNulls } from '../formats/merge-patch.ts';
import type { KubeObject } from '../kube/object.ts';
import { changedPaths } from '../values/changes.ts';

const FLUX_LABEL_PREFIX = 'helm.toolkit.fluxcd.io/';

export interface UnexplainedField {
  /** The path and its object, or only an object. */
  name: string;
  /** It is a label, an annotation or part of a Secret. Those often hold a version, a checksum or a password. */
  mayBeHarmless: boolean;
}

/**
 * Where a stored manifest differs from what an upgrade renders. What differs between an upgrade and a first install does not
 * count: it is random, or comes from `lookup` or the revision.
 */
export async function unexplainedFieldsOf(
  stored: KubeObject[],
  upgraded: KubeObject[],
  renderInstall: () => Promise<KubeObject[]>,
): Promise<UnexplainedField[]> {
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
    .map(([kind, name, ...field]) => ({
      name: `${field.length > 0 ? `${toDottedPath(field)} of ` : ''}${kind} ${name}`,
      mayBeHarmless: kind === 'Secret' || field.includes('labels') || field.includes('annotations'),
    }));
}

/** Each path starts with an object's kind and name, because a post-renderer may change their order. */
function differencesOf(left: KubeObject[], right: KubeObject[]): JsonPath[] {
  const byId = (objects: KubeObject[]): Map<string, Json> =>
    new Map(objects.map((object) => [`${object.kind}/${object.metadata.name}`, contentOf(object)]));
  const [before, after] = [byId(left), byId(right)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((id) => {
    const paths = before.has(id) && after.has(id) ? changedPaths(before.get(id), after.get(id)) : [[]];
    return paths.map((path) => [...id.split('/'), ...path]);
  });
}

/** Flux adds its labels to every object, and any post-renderer makes Helm 4 change the whitespace of some texts. */
function contentOf({ apiVersion, metadata, ...content }: KubeObject): Json {
  const labels = Object.entries(metadata.labels ?? {}).filter(([name]) => !name.startsWith(FLUX_LABEL_PREFIX));
  const own = { labels: Object.fromEntries(labels), annotations: metadata.annotations ?? {} };
  return mapScalars(withoutNulls({ ...content, metadata: own }), (each) =>
    typeof each === 'string' ? each.replace(/\s+/g, '') : each,
  );
}
