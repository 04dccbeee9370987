// Keeps `helm rollback` from putting an earlier CRD back, which would prune the fields that resources have used since.
// Each upgrade gives a CRD a higher number. A rollback applies a stored manifest with a lower one, and an admission policy
// refuses that if the spec differs. A failing pre-rollback hook would instead leave the release in pending-rollback.

import type { KubeObject } from '../../kube/object.ts';
import { goTemplate, templateOf } from './go-template.ts';

export const CHANGE_NUMBER = 'chartwright.io/change-number';
const API_VERSION = 'admissionregistration.k8s.io/v1';

/** The revision alone is not enough, because it starts at 1 again when the chart is installed over CRDs that it left. */
export function changeNumberOf({ apiVersion, kind, metadata }: KubeObject): symbol {
  const live = `lookup "${apiVersion}" "${kind}" "" ${JSON.stringify(metadata.name)}`;
  return goTemplate(
    `{{ ${live} | dig "metadata" "annotations" "${CHANGE_NUMBER}" "0" | add1 | max .Release.Revision | quote }}`,
  );
}

/** The policy and its binding, each with its template. Kubernetes has these kinds from 1.30. */
export function rollbackPolicyOf(crds: KubeObject[], name: string): [KubeObject, string][] {
  // Without names, the policy would match every CRD.
  if (crds.length === 0) return [];
  const rule = {
    apiGroups: ['apiextensions.k8s.io'],
    apiVersions: ['v1'],
    resources: ['customresourcedefinitions'],
    resourceNames: crds.map(({ metadata }) => metadata.name),
    operations: ['UPDATE'],
  };
  const has = (root: string): string =>
    `has(${root}.metadata.annotations) && '${CHANGE_NUMBER}' in ${root}.metadata.annotations`;
  const number = (root: string): string => `int(${root}.metadata.annotations['${CHANGE_NUMBER}'])`;
  const isRollback = `${has('object')} && ${has('oldObject')} && ${number('object')} < ${number('oldObject')}`;
  const validation = {
    expression: `!(${isRollback}) || object.spec == oldObject.spec`,
    message:
      'a rollback leaves this CRD as it is, because the earlier one could drop fields from stored resources. The objects that are not CRDs have been rolled back',
  };
  const specs = {
    ValidatingAdmissionPolicy: { matchConstraints: { resourceRules: [rule] }, validations: [validation] },
    ValidatingAdmissionPolicyBinding: { policyName: name, validationActions: ['Deny'] },
  };
  return Object.entries(specs).map(([kind, spec]) => {
    const object = { apiVersion: API_VERSION, kind, metadata: { name }, spec };
    return [
      object,
      `{{- if .Capabilities.APIVersions.Has "${API_VERSION}/${kind}" }}\n${templateOf(object)}{{- end }}\n`,
    ];
  });
}
