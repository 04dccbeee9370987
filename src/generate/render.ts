import { parseHelmDocuments, valueOf } from '../formats/helm-yaml.ts';
import { isJsonObject, type JsonObject } from '../formats/json.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { runPostRendered } from '../helm/post-renderer.ts';
import { valuesInput } from '../helm/values-input.ts';
import type { KubeObject } from '../kube/object.ts';
import { API_SERVER } from '../binaries/programs.ts';
import { withoutNullFields } from '../values/exposed-check.ts';
import { placeholderFor, valuesWith } from '../values/generated.ts';
import { finalValues, mergeAll, releaseSettingsOf, watchValuesOf } from '../values/layers.ts';
import { evaluateOverrides } from '../values/overrides.ts';
import { valuesToGenerate } from '../values/own-values.ts';
import { replaceReferences } from '../values/references.ts';
import type { PostRender } from '../watches/patches.ts';
import type { Watch } from '../watches/watch.ts';
import { isObject } from './project/manifests.ts';

interface RenderRequest {
  archive: string;
  release: string;
  values: JsonObject;
  apiVersions?: string[];
  kubeVersion?: string;
  postRender?: PostRender;
  onUnmatchedPatches?: (indexes?: number[]) => void;
}

/** Runs `helm template` and returns the objects that it prints. Hooks are included, but test hooks are not. */
export async function render(helm: HelmBinary, request: RenderRequest): Promise<KubeObject[]> {
  const { archive, release, values, apiVersions = [], kubeVersion = API_SERVER.version } = request;
  const { args, input } = valuesInput(values);
  const cluster = [`--kube-version=${kubeVersion}`, ...apiVersions.map((api) => `--api-versions=${api}`)];
  const flags = [`--namespace=${release}`, '--skip-tests', ...cluster, ...args];
  const { stdout, unmatchedPatches } = await runPostRendered(
    helm,
    { args: ['template', ...flags, '--', release, archive], input },
    { postRender: request.postRender, release: { name: release, namespace: release } },
  );
  request.onUnmatchedPatches?.(unmatchedPatches);
  return objectsIn(stdout);
}

/** Matches the schema of a CRD. It is cut out before parsing, because it is most of the text and no caller needs it. */
const CRD_SCHEMA = /^( +)openAPIV3Schema:\n(?:\1 .*\n|\n)*/gm;

/** Parses the Kubernetes objects in a manifest. A List is replaced by its items, and invalid documents are skipped. */
export function objectsIn(manifest: string): KubeObject[] {
  return parseHelmDocuments(manifest.replace(CRD_SCHEMA, ''))
    .documents.filter(({ errors }) => errors.length === 0)
    .map((document): unknown => valueOf(document))
    .flatMap((object) => (isJsonObject(object) && Array.isArray(object.items) ? object.items : [object]))
    .filter(isObject);
}

/** Replaces a value that a spec takes from a Secret or ConfigMap, which cannot be read without a cluster. */
export const REFERENCE_PLACEHOLDER = 'Stand-in-for-a-reference-1';

/**
 * Returns a function that turns a resource's spec into the values that the operator would pass to helm. Like the
 * operator, that function throws if the spec is invalid.
 */
export async function createValuesBuilder(
  watch: Watch,
  context: { helm: HelmBinary; environment: NodeJS.ProcessEnv },
): Promise<(spec: unknown) => JsonObject> {
  const shared = watchValuesOf(watch, await evaluateOverrides(watch.overrideValues, context), releaseSettingsOf(watch));
  return (spec) => {
    const given = replaceReferences(isJsonObject(spec) ? spec : {}, watch.secretRefs, () => REFERENCE_PLACEHOLDER);
    const generated = mergeAll(
      valuesToGenerate(watch, given).map((entry) => valuesWith(entry.path, placeholderFor(entry))),
    );
    const own = watch.expose
      ? { fields: withoutNullFields(given), values: generated }
      : { values: mergeAll([given, generated]) };
    return finalValues(shared, own);
  };
}
