import { API_SERVER } from '../binaries/programs.ts';
import { isJsonObject, valuesWith, type JsonObject } from '../formats/json.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { releaseNameOf } from '../helm/release-name.ts';
import { runTemplate } from '../helm/template.ts';
import type { KubeObject } from '../kube/object.ts';
import { objectsIn } from '../objects/manifest.ts';
import { withoutNullFields } from '../values/exposed-check.ts';
import { placeholderFor } from '../values/generated.ts';
import { finalValues, mergeAll, watchValuesOf } from '../values/layers.ts';
import { evaluateOverrides } from '../values/overrides.ts';
import { valuesToGenerate } from '../values/own-values.ts';
import { replaceReferences } from '../values/references.ts';
import type { PostRender } from '../watches/patches.ts';
import type { Names } from '../watches/placeholders.ts';
import type { Watch } from '../watches/watch.ts';

interface RenderRequest {
  archive: string;
  release: string;
  values: JsonObject;
  apiVersions?: string[];
  kubeVersion?: string;
  postRender?: PostRender;
  withTests?: boolean;
  onUnmatchedPatches?: (indexes?: number[]) => void;
}

/** Runs `helm template` and returns the objects that it prints. Hooks are included, but test hooks only `withTests`. */
export async function render(helm: HelmBinary, request: RenderRequest): Promise<KubeObject[]> {
  const { archive: chartPath, values, apiVersions = [], kubeVersion = API_SERVER.version, postRender } = request;
  const release = { name: request.release, namespace: request.release };
  const flags = request.withTests ? ['--skip-tests=false'] : [];
  const output = await runTemplate(helm, { release, chartPath, values, kubeVersion, apiVersions, postRender }, flags);
  request.onUnmatchedPatches?.(output.unmatchedPatches);
  // A hook with `generateName` needs permissions too.
  return objectsIn(withoutCrdSchemas(output.stdout), { keepUnnamed: true });
}

/** Saves parsing the schemas of CRDs, which are most of the text and which no caller needs. */
export function withoutCrdSchemas(manifest: string): string {
  return manifest.replace(/^( +)openAPIV3Schema:\n(?:\1 .*\n|\n)*/gm, '');
}

/** Replaces a value that a spec takes from a Secret or ConfigMap, which cannot be read without a cluster. */
export const REFERENCE_PLACEHOLDER = 'Stand-in-for-a-reference-1';

export type ValuesBuilder = (spec: unknown, names: Names) => JsonObject;

/** The names with which a sample of this name is rendered. `render` names the namespace after the release. */
export function sampleNamesOf(name: string, watch: Watch): Names {
  const release = releaseNameOf(name, watch.releaseName);
  return { name, namespace: release, release };
}

/**
 * Returns a function that turns a resource's spec into the values that the operator would pass to helm. Like the
 * operator, that function throws if the spec is invalid.
 */
export async function createValuesBuilder(
  watch: Watch,
  version: string,
  context: { helm: HelmBinary; environment: NodeJS.ProcessEnv },
): Promise<ValuesBuilder> {
  const shared = watchValuesOf(watch, await evaluateOverrides(watch.overrideValues, context));
  return (spec, names) => {
    const given = replaceReferences(isJsonObject(spec) ? spec : {}, watch.secretRefs, () => REFERENCE_PLACEHOLDER);
    const generated = mergeAll(
      valuesToGenerate(watch, given).map((entry) => valuesWith(entry.path, placeholderFor(entry))),
    );
    const own = watch.expose
      ? { fields: withoutNullFields(given), layers: [generated] }
      : { layers: [given, generated] };
    return finalValues(shared, { ...own, names }, version);
  };
}
