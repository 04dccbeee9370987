// Turns the objects of config/default into the templates of the operator's Helm chart, and their default values.

import { forEachValue, isJsonObject, type Json } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Rule } from '../rbac/rules.ts';
import type { ChartValues } from './chart-values.ts';
import { action, templateOf } from './go-template.ts';
import { managerBindingsIn, managerIn, RELATED_IMAGE, relatedImagesOf, type Container } from './manager.ts';

const RELEASE_NAMESPACE = action('{{ quote $.Release.Namespace }}');
/** Deleting an object of these kinds would delete the resources, or the releases, that it holds. */
const KEPT_KINDS = ['CustomResourceDefinition', 'Namespace'];
const REVIEW_GROUPS = ['authentication.k8s.io', 'authorization.k8s.io'];

/** `clusterWide` says whether a watched kind is cluster-scoped. */
export function defaultValuesOf(objects: KubeObject[], clusterWide: boolean): ChartValues {
  const { deployment, container } = managerIn(objects);
  const namespaces = container.env?.find(({ name }) => name === 'WATCH_NAMESPACE')?.value ?? '';
  return {
    image: container.image,
    relatedImages: relatedImagesOf(container),
    imagePullSecrets: deployment.spec.template.spec.imagePullSecrets ?? [],
    replicas: deployment.spec.replicas ?? 1,
    resources: container.resources ?? {},
    watchNamespaces: namespaces.split(',').flatMap((name) => name.trim() || []),
    // config/ binds the roles cluster-wide, even if it names namespaces.
    clusterWideRights: clusterWide || namespaces !== '',
    metrics: { enabled: true },
  };
}

/** Returns each object that the chart installs, with its template. */
export function templatesOf(source: KubeObject[]): [KubeObject, string][] {
  const { namespace } = managerIn(source).deployment.metadata;
  const objects = structuredClone(source).filter(
    ({ kind, metadata }) => kind !== 'Namespace' || metadata.name !== namespace,
  );
  forEachValue(objects as unknown as Json, (value) => {
    if (namespace && isJsonObject(value) && value.namespace === namespace) value.namespace = RELEASE_NAMESPACE;
  });
  insertValues(objects);
  const bindings = managerBindingsIn(objects, 'ClusterRoleBinding');

  const templateFor = (object: KubeObject): string => {
    const { kind, metadata } = object;
    if (KEPT_KINDS.includes(kind)) {
      const annotations = { ...metadata.annotations, 'helm.sh/resource-policy': 'keep' };
      return templateOf({ ...object, metadata: { ...metadata, annotations } });
    }
    const bound = bindings.find(({ binding }) => binding === object);
    if (servesMetrics(object) || onlyReviewsAccess(bound?.role))
      return `{{- if .Values.metrics.enabled }}\n${templateOf(object)}{{- end }}\n`;
    return bound ? bindingTemplateOf(object) : templateOf(object);
  };
  return objects.map((object) => [object, templateFor(object)]);
}

function insertValues(objects: KubeObject[]): void {
  const { deployment, container } = managerIn(objects);
  deployment.spec.replicas = action('{{ .Values.replicas }}');
  deployment.spec.template.spec.imagePullSecrets = action('{{ toJson .Values.imagePullSecrets }}');
  Object.assign(container, {
    image: action('{{ quote .Values.image }}'),
    resources: action('{{ toJson .Values.resources }}'),
    args: argsOf(container),
    env: envOf(container),
  });
}

function argsOf({ args = [] }: Container): string[] {
  // The last of two flags wins, but the deprecated name cannot be combined with the present one.
  const flag = args.some((arg) => /^--metrics-addr\b/.test(arg)) ? '--metrics-addr' : '--metrics-bind-address';
  return [...args, action('{{- if not .Values.metrics.enabled }}'), `${flag}=0`, action('{{- end }}')];
}

function envOf({ env = [] }: Container): unknown[] {
  const name = 'WATCH_NAMESPACE';
  const reference = env.find((each) => each.name === name && each.valueFrom);
  const listed = { name, value: action('{{ join "," .Values.watchNamespaces | quote }}') };
  return [
    ...(reference
      ? [action('{{- if .Values.watchNamespaces }}'), listed, action('{{- else }}'), reference, action('{{- end }}')]
      : [listed]),
    ...env
      .filter((each) => each.name !== name)
      .map((each) => {
        if (!each.name.startsWith(RELATED_IMAGE) || each.value === undefined) return each;
        const key = JSON.stringify(each.name.slice(RELATED_IMAGE.length));
        return { ...each, value: action(`{{ index .Values.relatedImages ${key} | quote }}`) };
      }),
  ];
}

function servesMetrics({ kind, metadata }: KubeObject): boolean {
  return (
    ['Service', 'ServiceMonitor', 'PodMonitor'].includes(kind) && /metrics(-service|-monitor)?$/.test(metadata.name)
  );
}

/** Whether this is the role with which the operator checks who asks for its metrics. It works only cluster-wide. */
function onlyReviewsAccess(role: KubeObject | undefined): boolean {
  const groups = ((role?.rules ?? []) as Rule[]).flatMap(({ apiGroups }) => apiGroups ?? ['']);
  return groups.length > 0 && groups.every((group) => REVIEW_GROUPS.includes(group));
}

/** The operator's own namespace gets a RoleBinding too, because the Secrets that watches.yaml names are there. */
function bindingTemplateOf(binding: KubeObject): string {
  const metadata = { ...binding.metadata, namespace: action('{{ quote . }}') };
  return `{{- if and .Values.watchNamespaces (not .Values.clusterWideRights) }}
{{- range append .Values.watchNamespaces .Release.Namespace | uniq }}
---
${templateOf({ ...binding, kind: 'RoleBinding', metadata })}{{- end }}
{{- else }}
${templateOf(binding)}{{- end }}
`;
}
