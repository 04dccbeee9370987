// Turns the objects of config/default into the templates of the operator's Helm chart, and their default values.

import { forEachValue, isJsonObject, type Json } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Rule } from '../rbac/rules.ts';
import type { ChartValues } from './chart-values.ts';
import { CHANGE_NUMBER, changeNumberOf, rollbackPolicyOf } from './crd-rollback.ts';
import { goTemplate, templateOf } from './go-template.ts';
import { managerBindingsIn, managerIn, RELATED_IMAGE, relatedImagesOf, type Container } from './manager.ts';

const RELEASE_NAMESPACE = goTemplate('{{ quote $.Release.Namespace }}');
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
export function templatesOf(source: KubeObject[], projectName: string): [KubeObject, string][] {
  const { namespace } = managerIn(source).deployment.metadata;
  const objects = structuredClone(source).filter(
    ({ kind, metadata }) => kind !== 'Namespace' || metadata.name !== namespace,
  );
  forEachValue(objects as unknown as Json, (value) => {
    if (namespace && isJsonObject(value) && value.namespace === namespace)
      Object.assign(value, { namespace: RELEASE_NAMESPACE });
  });
  insertValues(objects);
  const bindings = managerBindingsIn(objects, 'ClusterRoleBinding');
  const crds = objects.filter(({ kind }) => kind === 'CustomResourceDefinition');

  const templateFor = (object: KubeObject): string => {
    const { kind, metadata } = object;
    if (KEPT_KINDS.includes(kind)) {
      const annotations = {
        ...metadata.annotations,
        'helm.sh/resource-policy': 'keep',
        ...(crds.includes(object) && { [CHANGE_NUMBER]: changeNumberOf(object) }),
      };
      return templateOf({ ...object, metadata: { ...metadata, annotations } });
    }
    const bound = bindings.find(({ binding }) => binding === object);
    if (servesMetrics(object) || onlyReviewsAccess(bound?.role))
      return `{{- if .Values.metrics.enabled }}\n${templateOf(object)}{{- end }}\n`;
    return bound ? bindingTemplateOf(object) : templateOf(object);
  };
  return [
    ...objects.map((object): [KubeObject, string] => [object, templateFor(object)]),
    ...rollbackPolicyOf(crds, `${projectName}-keep-crds`),
  ];
}

function insertValues(objects: KubeObject[]): void {
  const { deployment, container } = managerIn(objects);
  Object.assign(deployment.spec, { replicas: goTemplate('{{ .Values.replicas }}') });
  Object.assign(deployment.spec.template.spec, {
    imagePullSecrets: goTemplate('{{ toJson .Values.imagePullSecrets }}'),
  });
  Object.assign(container, {
    image: goTemplate('{{ quote .Values.image }}'),
    resources: goTemplate('{{ toJson .Values.resources }}'),
    args: argsOf(container),
    env: envOf(container),
  });
}

function argsOf({ args = [] }: Container): (string | symbol)[] {
  // The last of two flags wins, but the deprecated name cannot be combined with the present one.
  const flag = args.some((arg) => /^--metrics-addr\b/.test(arg)) ? '--metrics-addr' : '--metrics-bind-address';
  return [...args, goTemplate('{{- if not .Values.metrics.enabled }}'), `${flag}=0`, goTemplate('{{- end }}')];
}

function envOf({ env = [] }: Container): unknown[] {
  const name = 'WATCH_NAMESPACE';
  const reference = env.find((each) => each.name === name && each.valueFrom);
  const listed = { name, value: goTemplate('{{ join "," .Values.watchNamespaces | quote }}') };
  return [
    ...(reference
      ? [
          goTemplate('{{- if .Values.watchNamespaces }}'),
          listed,
          goTemplate('{{- else }}'),
          reference,
          goTemplate('{{- end }}'),
        ]
      : [listed]),
    ...env
      .filter((each) => each.name !== name)
      .map((each) => {
        if (!each.name.startsWith(RELATED_IMAGE) || each.value === undefined) return each;
        const key = JSON.stringify(each.name.slice(RELATED_IMAGE.length));
        return { ...each, value: goTemplate(`{{ index .Values.relatedImages ${key} | quote }}`) };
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
  const metadata = { ...binding.metadata, namespace: goTemplate('{{ quote . }}') };
  return `{{- if and .Values.watchNamespaces (not .Values.clusterWideRights) }}
{{- range append .Values.watchNamespaces .Release.Namespace | uniq }}
---
${templateOf({ ...binding, kind: 'RoleBinding', metadata })}{{- end }}
{{- else }}
${templateOf(binding)}{{- end }}
`;
}
