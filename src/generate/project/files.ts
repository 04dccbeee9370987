import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { Document, isMap, isScalar, isSeq, parseDocument, visit, type ScalarTag, type Tags } from 'yaml';
import { escapeForGoYaml } from '../../formats/helm-yaml.ts';
import { valueAt } from '../../formats/json.ts';
import { textOf } from '../../formats/text.ts';

/** The subfolder of the samples with the resources that `chartwright test` expects to be refused. */
export const REFUSED_FOLDER = 'refused';

/** The contents of files, by their path relative to the project's folder. */
export type Files = Map<string, string | Buffer>;

/** Reads a text file in a folder. Returns undefined if the file does not exist. */
export async function readText(folder: string, name: string): Promise<string | undefined> {
  const data = await readFile(path.join(folder, name)).catch(ifMissing(undefined));
  return data && textOf(data);
}

/**
 * Lists the YAML files in the project's subfolder `name`, at any depth, except kustomize's own files and patches, and
 * the resources that must be refused.
 */
export async function manifestsUnder(folder: string, name: string): Promise<string[]> {
  const entries = await readdir(path.join(folder, name), { recursive: true }).catch(ifMissing([]));
  const patches = patchesIn((await readText(folder, `${name}/kustomization.yaml`)) ?? '');
  return (
    entries
      // Operator SDK scaffolds files in patches/ that its kustomization names only in comments.
      .filter((entry) => !entry.startsWith('patches/') && !patches.includes(entry))
      .filter((entry) => /\.ya?ml$/i.test(entry) && !/^kustomiz/i.test(path.basename(entry)))
      .map((entry) => path.posix.join(name, entry))
      .filter((file) => !file.startsWith(`${name}/${REFUSED_FOLDER}/`))
      .sort()
  );
}

/** The files that a kustomization names as patches. An invalid one names none, and kustomize reports it. */
function patchesIn(kustomization: string): string[] {
  const document = parseDocument(kustomization);
  const data: unknown = document.errors.length > 0 ? {} : document.toJS();
  return ['patches', 'patchesStrategicMerge', 'patchesJson6902']
    .flatMap((key) => valueAt(data, [key]))
    .map((entry) => valueAt(entry, ['path']) ?? entry)
    .flatMap((file) => (typeof file === 'string' ? path.posix.normalize(file) : []));
}

function ifMissing<Fallback>(fallback: Fallback): (error: NodeJS.ErrnoException) => Fallback {
  return (error) => {
    if (error.code === 'ENOENT') return fallback;
    throw error;
  };
}

/** Writes the files under `folder`, creating subfolders as needed. */
export async function writeFiles(folder: string, files: Files): Promise<void> {
  for (const [name, data] of files) {
    await mkdir(path.dirname(path.join(folder, name)), { recursive: true });
    await writeFile(path.join(folder, name), data);
  }
}

const ONE_LINE_LISTS: unknown[] = ['apiGroups', 'verbs', 'enum', 'required'];
/** Go reads these as a number or a merge key, and the library would not quote them. */
const READ_OTHERWISE_BY_GO = /^([-+]?0[oOxXbB][\da-fA-F_]+|<<)$/;

/**
 * Formats a value as YAML. Kubernetes tools read YAML 1.1, so strings such as `on`, which they would not read as
 * strings, are quoted. So are those with a character that must be escaped for them.
 */
export function toYaml(value: unknown): string {
  // With this tag, the library would never quote `<<`.
  const customTags = (tags: Tags): Tags => (tags as ScalarTag[]).filter(({ tag }) => !tag.endsWith(':merge'));
  const document = new Document(value, { version: '1.1', aliasDuplicateObjects: false, customTags });
  visit(document, {
    Scalar(_key, scalar) {
      const text = scalar.value;
      if (typeof text === 'string' && (READ_OTHERWISE_BY_GO.test(text) || escapeForGoYaml(text) !== text))
        scalar.type = 'QUOTE_DOUBLE';
    },
    Pair(_index, { key, value: list }) {
      if (isSeq(list) && isScalar(key) && ONE_LINE_LISTS.includes(key.value)) list.flow = true;
    },
  });
  return escapeForGoYaml(document.toString({ lineWidth: 0, flowCollectionPadding: false }));
}

/**
 * Returns the text of a kustomization.yaml with the given files added to `resources`. Comments and existing entries are
 * kept. Pass undefined to start a new kustomization.
 */
export function withResources(kustomization: string | undefined, resources: string[]): string {
  const document = parseDocument(kustomization ?? 'resources:\n');
  if (document.errors[0] || !isMap(document.contents)) throw new Error('it is not a valid kustomization');
  if (!isSeq(document.get('resources'))) document.set('resources', document.createNode([]));
  const list = document.get('resources');
  if (isSeq(list)) {
    const listed = list.toJSON().map((entry) => path.posix.normalize(String(entry)));
    const missing = resources.filter((resource) => !listed.includes(resource));
    if (missing.length === 0 && kustomization !== undefined) return kustomization;
    list.flow = false;
    for (const resource of missing) list.add(resource);
  }
  return document.toString({ lineWidth: 0 });
}
