import { isMap, isScalar, isSeq, type Node } from 'yaml';
import { messageOf } from '../../formats/errors.ts';
import { parseHelmDocuments } from '../../formats/helm-yaml.ts';
import { isJsonObject, type JsonPath } from '../../formats/json.ts';
import { groupOf, type KubeObject } from '../../kube/object.ts';
import type { Watch } from '../../watches/watch.ts';
import { manifestsUnder, readText } from './files.ts';

/** Limits alias expansion, so that a small document cannot expand until it fills the memory. */
const MAX_ALIASES = 10_000;

/** A Kubernetes object that was read from one of the project's YAML files. */
export interface Manifest {
  file: string;
  /** Integers are parsed as bigints, as they are in the values of watches.yaml. */
  object: KubeObject;
  /** Returns the line number of a field or, if the field is missing, of its nearest parent. */
  lineOf(path: JsonPath): number;
}

/**
 * Reads the objects in the project's subfolder `name`. Each document that is not a valid object gives an error of the
 * form `file:line: cause`.
 */
export async function readManifests(
  folder: string,
  name: string,
): Promise<{ manifests: Manifest[]; errors: string[] }> {
  const manifests: Manifest[] = [];
  const errors: string[] = [];
  for (const file of await manifestsUnder(folder, name)) {
    // Duplicate keys are errors here, because kustomize rejects them, although Helm does not.
    const { documents, lineAt } = parseHelmDocuments((await readText(folder, file)) ?? '', { uniqueKeys: true });
    for (const document of documents) {
      const [error] = document.errors;
      const lineOf = (path: JsonPath): number => lineAt(offsetOf(document.contents, path));
      try {
        if (error) throw new Error(`invalid YAML: ${error.message}`);
        const object: unknown = document.toJS({ maxAliasCount: MAX_ALIASES });
        if (object === null) continue;
        if (!isObject(object)) throw new Error('expected an object with apiVersion, kind and metadata');
        manifests.push({ file, object, lineOf });
      } catch (cause) {
        errors.push(`${file}:${error ? lineAt(error.pos[0]) : lineOf([])}: ${messageOf(cause)}`);
      }
    }
  }
  return { manifests, errors };
}

export function isObject(value: unknown): value is KubeObject {
  if (!isJsonObject(value)) return false;
  return typeof value.apiVersion === 'string' && typeof value.kind === 'string' && isJsonObject(value.metadata);
}

/** Whether the object has the group and kind of a watch, in any version. */
export function isOfKind(
  { object }: Pick<Manifest, 'object'>,
  { group, kind }: Pick<Watch, 'group' | 'kind'>,
): boolean {
  return object.kind === kind && groupOf(object.apiVersion) === group;
}

/** Returns the line number of a key, or of its nearest parent, in a values.yaml or values.schema.json. */
export function lineInValues(text: string, path: JsonPath): number {
  const { documents, lineAt } = parseHelmDocuments(text);
  return lineAt(offsetOf(documents.find(({ contents }) => isMap(contents))?.contents ?? null, path));
}

function offsetOf(root: Node | null, path: JsonPath): number | undefined {
  let node: unknown = root;
  let offset = root?.range?.[0];
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.source === String(step)) : undefined;
    const item = isSeq(node) ? node.items[Number(step)] : undefined;
    offset = ((pair?.key ?? item) as Node | undefined)?.range?.[0] ?? offset;
    node = pair?.value ?? item;
  }
  return offset;
}
