import { isMap, isScalar, isSeq, type Node } from 'yaml';
import { messageOf } from '../../formats/errors.ts';
import { MOST_ALIASES, parseHelmDocuments } from '../../formats/helm-yaml.ts';
import { isJsonObject, type JsonPath } from '../../formats/json.ts';
import { groupOf, type KubeObject } from '../../kube/object.ts';
import type { Watch } from '../../watches/watch.ts';
import { manifestsUnder, readText } from './files.ts';

/** An object in one of the project's files. */
export interface Manifest {
  file: string;
  /** Whole numbers are bigints, as in a watch's values. */
  object: KubeObject;
  /** The line of a field, or of the nearest one above it that is there. */
  lineOf(path: JsonPath): number;
}

/** The objects in a folder of the project, and as `file:line: cause` whatever is not one. */
export async function readManifests(
  folder: string,
  name: string,
): Promise<{ manifests: Manifest[]; faults: string[] }> {
  const manifests: Manifest[] = [];
  const faults: string[] = [];
  for (const file of await manifestsUnder(folder, name)) {
    // Helm takes a repeated key, but kustomize does not.
    const { documents, lineAt } = parseHelmDocuments((await readText(folder, file)) ?? '', { uniqueKeys: true });
    for (const document of documents) {
      const [error] = document.errors;
      const lineOf = (path: JsonPath): number => lineAt(offsetOf(document.contents, path));
      try {
        if (error) throw new Error(`invalid YAML: ${error.message}`);
        const object: unknown = document.toJS({ maxAliasCount: MOST_ALIASES });
        if (object === null) continue;
        if (!isObject(object)) throw new Error('expected an object with apiVersion, kind and metadata');
        manifests.push({ file, object, lineOf });
      } catch (cause) {
        faults.push(`${file}:${error ? lineAt(error.pos[0]) : lineOf([])}: ${messageOf(cause)}`);
      }
    }
  }
  return { manifests, faults };
}

export function isObject(value: unknown): value is KubeObject {
  if (!isJsonObject(value)) return false;
  return typeof value.apiVersion === 'string' && typeof value.kind === 'string' && isJsonObject(value.metadata);
}

export function isOfKind({ object }: Manifest, { group, kind }: Pick<Watch, 'group' | 'kind'>): boolean {
  return object.kind === kind && groupOf(object.apiVersion) === group;
}

/** The same as a manifest's `lineOf`, for a chart's values or their schema. */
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
