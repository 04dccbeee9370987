// The patches folder changes the objects that a chart has rendered, before Helm stores and applies them. It runs in a worker
// thread, as helm's post-renderer.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { messageOf } from '../../formats/errors.ts';
import { mapScalars, setMember, valueAt, type JsonObject } from '../../formats/json.ts';
import { matchesSelector } from '../../formats/label-selector.ts';
import {
  doubtfulScalarsIn,
  mayHaveDoubtfulScalars,
  scalarIdOf,
  withWhitespace,
  type Whitespace,
} from '../../helm/block-scalars.ts';
import type { ReleaseId } from '../../helm/release-name.ts';
import type { KubeObject } from '../../kube/object.ts';
import { isOneOf } from '../../watches/kinds.ts';
import type { Patch, PostRender } from '../../watches/patches.ts';
import { hookEventsOf, objectsIn, splitManifest, toManifestDocument } from '../manifest.ts';
import { withConfigChecksum } from './config-checksum.ts';
import { strategicMerge } from './strategic-merge.ts';

/** `${release}` in a script and `{{release}}` in a template are left alone. */
const RELEASE_PLACEHOLDER = /(?<![${])\{release\}/g;

/** The changed manifest, and the indexes of the patches that matched no object. Unchanged documents keep their text. */
export function postRender(
  manifest: string,
  { patches, restartOnChange }: PostRender,
  release: ReleaseId,
  whitespace: Whitespace = {},
): { manifest: string; unmatched: number[] } {
  const named = mapScalars(patches as unknown as JsonObject[], (scalar) =>
    typeof scalar === 'string' ? scalar.replace(RELEASE_PLACEHOLDER, release.name) : scalar,
  ) as unknown as Patch[];
  const unmatched = new Set(patches.keys());
  const patchOne = (original: KubeObject): KubeObject | undefined =>
    named.reduce<KubeObject | undefined>((object, patch, index) => {
      if (!object || !isTarget(object, patch)) return object;
      unmatched.delete(index);
      return applyPatch(object, patch, index);
    }, original);

  const documents = splitManifest(manifest).map((text) => {
    const objects = objectsIn(text);
    const restored = objects.map((object) => withWhitespaceRestored(object, text, whitespace));
    return {
      text,
      objects,
      patched: restored.flatMap((object) => (isHook(object) ? object : (patchOne(object) ?? []))),
    };
  });
  const all = documents.flatMap(({ patched }) => patched).filter((object) => !isHook(object));
  const texts = documents.flatMap(({ text, objects, patched }) => {
    const final = patched.map((each) =>
      restartOnChange && !isHook(each) ? withConfigChecksum(each, all, release) : each,
    );
    const isSame = final.length === objects.length && final.every((object, index) => object === objects[index]);
    return isSame
      ? text
      : final.map((object) => `\n${/^# Source: .*\n/m.exec(text)?.[0] ?? ''}${toManifestDocument(object)}`);
  });
  return {
    manifest: texts.map((text) => `---${text.startsWith('\n') ? '' : '\n'}${text}`).join(''),
    unmatched: [...unmatched],
  };
}

/** The IDs of the scalars whose whitespace `postRender` needs, if Helm 4 has printed the manifest. */
export function doubtfulScalarsOf(manifest: string): string[] {
  return splitManifest(manifest)
    .filter(mayHaveDoubtfulScalars)
    .flatMap((text) =>
      objectsIn(text).flatMap((object) => doubtfulScalarsIn(text, object).map((path) => scalarIdOf(object, path))),
    );
}

/** A copy if the object has a doubtful scalar, so that it is written in quotes, which Helm does not change again. */
function withWhitespaceRestored(object: KubeObject, text: string, whitespace: Whitespace): KubeObject {
  const paths = Object.keys(whitespace).length > 0 ? doubtfulScalarsIn(text, object) : [];
  if (paths.length === 0) return object;
  const copy = structuredClone(object);
  for (const path of paths) {
    const [scalar, original] = [valueAt(object, path), whitespace[scalarIdOf(object, path)]];
    if (typeof scalar === 'string' && original)
      setMember(valueAt(copy, path.slice(0, -1)) as JsonObject, String(path.at(-1)), withWhitespace(scalar, original));
  }
  return copy;
}

/** Helm 4 passes hooks to a post-renderer and Helm 3 does not, so they are left alone under both. */
function isHook({ metadata }: KubeObject): boolean {
  return hookEventsOf(metadata).length > 0;
}

function isTarget(object: KubeObject, { target: { kind, name, labelSelector = {} } }: Patch): boolean {
  const hasKind = kind === undefined || isOneOf(object, [kind]);
  const hasName = name === undefined || name === object.metadata.name;
  return hasKind && hasName && matchesSelector(labelSelector, object.metadata.labels ?? {});
}

function applyPatch(object: KubeObject, { patch }: Patch, index: number): KubeObject | undefined {
  try {
    if (!Array.isArray(patch)) return strategicMerge(object as unknown as JsonObject, patch) as KubeObject | undefined;
    const [copy, operations] = structuredClone([object, patch as unknown as Operation[]] as const);
    return jsonPatch.applyPatch(copy, operations, true).newDocument;
  } catch (error) {
    // The further lines of the library's message print the whole object, which may be a Secret.
    const [cause] = messageOf(error).split('\n');
    const path = error instanceof jsonPatch.JsonPatchError ? `: ${(error.operation as Operation).path}` : '';
    throw new Error(`patches[${index}] does not apply to ${object.kind} ${object.metadata.name}: ${cause}${path}`, {
      cause: error,
    });
  }
}
