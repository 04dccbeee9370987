import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseChart } from '../../src/charts/contents.ts';
import { pluralOf } from '../../src/generate/names.ts';
import { mergeRbacNeeds } from '../../src/generate/rbac/needs.ts';
import { operatorRules } from '../../src/generate/rbac/operator-rules.ts';
import { scanObjects } from '../../src/generate/rbac/scan-objects.ts';
import { compactRules, hasWildcard, rule } from '../../src/generate/rbac/rules.ts';
import { scanRules } from '../../src/generate/rbac/scan-rules.ts';
import { scanTemplates } from '../../src/generate/rbac/scan-templates.ts';
import { objectsIn } from '../../src/objects/manifest.ts';
import { watchId } from '../../src/watches/watch.ts';

async function scan(template, values = '') {
  const files = { 'Chart.yaml': 'name: test', 'values.yaml': values, 'templates/it.yaml': template };
  return scanTemplates(
    await parseChart(Object.entries(files).map(([name, text]) => ({ name, data: Buffer.from(text) }))),
  );
}

/** Lists each permission of the rules as one line, such as "get pods". */
function permissionsOf(rules) {
  const permissions = rules.flatMap(
    ({ apiGroups = [], resources = [], nonResourceURLs = [], resourceNames, verbs }) => {
      const targets = [
        ...apiGroups.flatMap((group) => resources.map((name) => watchId({ group, kind: name }))),
        ...nonResourceURLs,
      ];
      const named = targets.flatMap((target) =>
        resourceNames?.length ? resourceNames.map((name) => `${target} ${name}`) : target,
      );
      return named.flatMap((target) => verbs.map((verb) => `${verb} ${target}`));
    },
  );
  return [...new Set(permissions)].sort();
}

test.each([
  ['quotes, a comment and CRLF', 'apiVersion: "batch/v1"\r\nkind: "Job" # once\r\n', '', ['Job.batch']],
  [
    'an apiVersion that differs between branches',
    '{{ if .a }}\napiVersion: extensions/v1beta1\n{{ else }}\napiVersion: apps/v1\n{{ end }}\nkind: Deployment',
    '',
    ['Deployment.apps'],
  ],
  [
    'a built-in name in another group',
    'apiVersion: serving.knative.dev/v1\nkind: Service',
    '',
    ['Service.serving.knative.dev'],
  ],
  [
    'a workload kind chosen by a value',
    'apiVersion: apps/v1\nkind: {{ .Values.kind }}',
    'kind: DaemonSet',
    ['DaemonSet.apps', 'Deployment.apps', 'StatefulSet.apps'],
  ],
  [
    'a custom kind chosen by a value',
    'apiVersion: {{ .Values.api }}\nkind: {{ .Values.kind }}',
    'api: a.io/v1\nkind: Route',
    ['Route.a.io'],
  ],
  [
    'a kind chosen by a variable',
    '{{ $k := ternary "Secret" "ConfigMap" .a }}\napiVersion: v1\nkind: {{ $k }}',
    '',
    ['ConfigMap', 'Secret'],
  ],
  [
    'a kind with an optional prefix',
    'apiVersion: a.io/v1\nkind: {{ if .a }}Cluster{{ end }}Issuer',
    '',
    ['ClusterIssuer.a.io', 'Issuer.a.io'],
  ],
  [
    'the items of a List',
    'apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Service\n',
    '',
    ['Service'],
  ],
  [
    'ignores a reference to an object',
    'apiVersion: v1\nkind: Secret\nref:\n  apiVersion: apps/v1\n  kind: Deployment',
    '',
    ['Secret'],
  ],
  ['ignores a comment', '{{/*\napiVersion: v1\nkind: Pod\n*/}}', '', []],
  [
    'ignores a test hook',
    'apiVersion: v1\nkind: Pod\nmetadata:\n  annotations:\n    "helm.sh/hook": test-success\n',
    '',
    [],
  ],
])('finds kinds: %s', async (_, template, values, expected) => {
  const { createdKinds, unresolvedKinds } = await scan(template, values);
  expect([...new Set(createdKinds.map(watchId))].sort()).toEqual(expected);
  expect(unresolvedKinds).toEqual([]);
});

test('reports the kinds whose name or API group it cannot determine', async () => {
  const { unresolvedKinds } = await scan(
    'apiVersion: {{ .Values.api }}\nkind: Widget\n---\napiVersion: v1\nkind: {{ .kind }}',
  );
  expect(unresolvedKinds).toEqual(['Widget', '{{ .kind }}']);
});

test('finds the RBAC rules in every branch of a template, and ignores webhook rules', () => {
  const template = `rules:
- apiGroups: ["", 'apps']
  resources:
  - pods # for logs
  {{- if .a }}
  - {{ .computed }}
  {{- end }}
  {{- if .b }}
  verbs: [get]
  {{- else }}
  verbs: [{{ if .c }}"list"{{ end }}]
  {{- end }}
- verbs: [use]
  resourceNames:
    - {{ .Release.Name }}
  apiGroups: [policy]
  resources: [podsecuritypolicies]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: ["kube:lock"]
  verbs: [update]
webhooks:
  - rules:
    - apiGroups: ["*"]
      operations: [CREATE]
      resources: ["*"]`;
  expect(permissionsOf(scanRules(template))).toEqual([
    'get pods',
    'get pods.apps',
    'list pods',
    'list pods.apps',
    'update configmaps kube:lock',
    'use podsecuritypolicies.policy',
  ]);
});

test('reads a rendered role with indentation that only the Go YAML parser accepts', () => {
  const role = `apiVersion: a.io/v1\nkind: Role\nmetadata: { name: a }\nrules:\n- apiGroups: [""]\n  verbs: [get]\n  resources: [\npods,\n]`;
  expect(permissionsOf(scanObjects(objectsIn(role), new Set()).roleRules)).toEqual(['get pods']);
});

const RBAC = 'rbac.authorization.k8s.io';
const watch = { group: 'a.io', kind: 'App', crds: 'create', secretRefs: [], operations: [] };
const rulesFor = (needs, { scope = 'cluster', ...settings } = {}) => {
  const analysis = { ...mergeRbacNeeds([needs]), shipsCrds: true };
  return operatorRules({ watch: { ...watch, ...settings }, plural: 'apps', analysis }, scope);
};

test('a wildcard in a role of the chart becomes escalate, for that kind of role only', () => {
  const rules = rulesFor({ createdKinds: [{ group: RBAC, kind: 'Role' }], roleRules: [rule('', 'nodes', ['*'])] });
  expect(rules.some(hasWildcard)).toBe(false);
  expect(permissionsOf(rules).filter((permission) => /escalate|bind/.test(permission))).toEqual([
    `bind roles.${RBAC}`,
    `escalate roles.${RBAC}`,
  ]);
});

test('aggregation needs escalate, but not inside one namespace, where no ClusterRole can be created', () => {
  const needs = {
    createdKinds: ['Role', 'ClusterRole'].map((kind) => ({ group: RBAC, kind })),
    hasAggregatedRole: true,
  };
  expect(permissionsOf(rulesFor(needs))).toContain(`escalate clusterroles.${RBAC}`);
  expect(permissionsOf(rulesFor(needs, { scope: 'namespace' })).join()).not.toContain('escalate');
});

test('a hook that binds a role before the role is created needs the bind verb', () => {
  const hook = (kind, name, rest) => ({
    apiVersion: `${RBAC}/v1`,
    kind,
    metadata: { name, annotations: { 'helm.sh/hook': 'pre-install' } },
    ...rest,
  });
  const bindsOf = (name) =>
    scanObjects([hook('Role', 'b'), hook('RoleBinding', name, { roleRef: { kind: 'Role', name: 'b' } })], new Set())
      .boundRoles;
  expect(bindsOf('a')).toEqual([{ kind: 'Role', name: 'b' }]);
  expect(bindsOf('b')).toEqual([]);
});

test.each([
  [
    { functions: { related: [{ apiVersion: 'v1', kind: 'ConfigMap' }] } },
    ['get configmaps', 'list configmaps', 'watch configmaps'],
  ],
  [{ secretRefs: [['a']] }, ['get configmaps', 'list configmaps', 'watch configmaps']],
  [{ serviceAccountName: 'tenant' }, ['impersonate serviceaccounts tenant']],
  [{ crds: 'update' }, ['patch customresourcedefinitions.apiextensions.k8s.io']],
])('the watch settings %j add the permissions %j', (settings, added) => {
  const before = permissionsOf(rulesFor({}));
  expect(permissionsOf(rulesFor({}, settings)).filter((permission) => !before.includes(permission))).toEqual(added);
});

test('compacting rules keeps their permissions, and gives the same result in any order', () => {
  const some = (...words) => fc.subarray(words, { minLength: 1 });
  const anyRule = fc.record({
    apiGroups: some('', 'apps'),
    resources: some('a', 'b', 'c'),
    resourceNames: fc.subarray(['x', 'y']),
    verbs: some('get', 'use', 'patch'),
  });
  const essential = (rules) =>
    permissionsOf(rules).filter(
      (permission, _, all) => !all.includes(permission.replace(/ [xy]$/, '')) || !/ [xy]$/.test(permission),
    );
  fc.assert(
    fc.property(fc.array(anyRule), (rules) => {
      expect(essential(compactRules(rules))).toEqual(essential(rules));
      expect(compactRules(rules.toReversed())).toEqual(compactRules(rules));
    }),
    { seed: 7 },
  );
});

test.each([
  ['Gateway', 'gateways'],
  ['NetworkPolicy', 'networkpolicies'],
  ['Prometheus', 'prometheuses'],
  ['Redis', 'redises'],
  ['SecurityContextConstraints', 'securitycontextconstraints'],
])('the plural of %s is %s', (kind, plural) => expect(pluralOf(kind)).toBe(plural));
