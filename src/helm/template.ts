import type { JsonObject } from '../formats/json.ts';
import type { HelmBinary, HelmOutput, HelmRun } from './binary.ts';
import { runPostRendered, type PostRendererRequest } from './post-renderer.ts';
import { valuesInput } from './values-input.ts';

/** What `helm template` needs to be told about the cluster. */
export interface Capabilities {
  kubeVersion: string;
  apiVersions: string[];
}

interface TemplateRequest extends Capabilities, PostRendererRequest, Omit<HelmRun, 'args' | 'input'> {
  chartPath: string;
  values: JsonObject;
}

/** Prints the manifest and hooks of a first install, without tests. It needs no cluster, unless `flags` ask for one. */
export function runTemplate(helm: HelmBinary, request: TemplateRequest, flags: string[] = []): Promise<HelmOutput> {
  const { release, chartPath, values, kubeVersion, apiVersions, postRender, ...run } = request;
  const { args, input } = valuesInput(values);
  const capabilities = [`--kube-version=${kubeVersion}`, ...apiVersions.map((api) => `--api-versions=${api}`)];
  const allFlags = [`--namespace=${release.namespace}`, '--skip-tests', ...capabilities, ...flags, ...args];
  return runPostRendered(
    helm,
    { ...run, args: ['template', ...allFlags, '--', release.name, chartPath], input },
    request,
  );
}
