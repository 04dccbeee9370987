import { beforeAll, expect, test } from 'vitest';
import { initProject } from '../support/generated-project.ts';

const OPERATIONS = `  operations:
    backup:
      steps: [{ apply: operations/snapshot.yaml }]
    dump:
      steps: [{ apply: operations/dump.yaml }]
    restore:
      params: { from: { required: true }, workers: { type: integer, default: 2, minimum: 1 } }
      steps: [{ scale: { kind: StatefulSet, replicas: 0 } }]
`;
const SNAPSHOT =
  'apiVersion: snapshot.storage.k8s.io/v1\nkind: VolumeSnapshot\nmetadata:\n  name: {{ .Release.Name }}\n';

let project;
let generated;
beforeAll(async () => {
  project = await initProject('workbench');
  project.edit('watches.yaml', (text) => text + OPERATIONS);
  project.write('operations/snapshot.yaml', SNAPSHOT);
  project.write('operations/dump.yaml', 'apiVersion: example.test/v1\nkind: Dump\nmetadata: { name: dump }\n');
  generated = await project.run('generate');
});

test('generate writes the CRD of the runs and the permissions of the steps, and warns of a template that the image lacks', () => {
  const [version] = project.yaml('config/crd/bases/charts.example.com_workbenchoperations.yaml').spec.versions;
  expect(version.schema.openAPIV3Schema.properties.spec.properties).toMatchObject({
    operation: { enum: ['backup', 'dump', 'restore'] },
    params: { properties: { from: { type: 'string' }, workers: { type: 'integer', minimum: 1 } } },
  });
  const resourcesIn = (file) => project.yaml(file).rules.flatMap(({ resources }) => resources);
  expect(resourcesIn('config/rbac/role.yaml')).toEqual(
    expect.arrayContaining(['volumesnapshots', 'pods/log', 'workbenchoperations/status']),
  );
  expect(resourcesIn('config/rbac/workbench_editor_role.yaml')).toContain('workbenchoperations');
  expect(generated.stderr).toContain('Add "COPY operations operations" to the Dockerfile');
});

test('the bundle owns the CRD of the runs, has an example of one, and states the capability level', async () => {
  const copy = project.copy();
  await copy.run('bundle');
  const { metadata, spec } = copy.yaml('bundle/manifests/workbench-operator.clusterserviceversion.yaml');
  expect(metadata.annotations.capabilities).toBe('Full Lifecycle');
  expect(JSON.parse(metadata.annotations['alm-examples']).at(-1).spec.operation).toBe('backup');
  expect(spec.customresourcedefinitions.owned.map(({ kind }) => kind)).toContain('WorkbenchOperation');

  // OLM checks every stored run against the new CRD, so any enum, type or limit here could block an upgrade.
  const runs = copy.yaml('bundle/manifests/workbenchoperations.charts.example.com.customresourcedefinition.yaml');
  const { operation, params } = runs.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
  const description = expect.any(String);
  const anyValue = { description, 'x-kubernetes-preserve-unknown-fields': true };
  expect(operation).toEqual({ description, type: 'string' });
  expect(params.properties).toEqual({ from: anyValue, workers: anyValue });
});

test('validate names the line of a step that does not render, and warns of a step without a target or a health rule', async () => {
  const copy = project.copy();
  copy.write('operations/snapshot.yaml', `${SNAPSHOT}spec: {{ .Values.no.such }}\n`);
  const { exitCode, stderr } = await copy.attempt('validate');
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/operations\/snapshot.yaml:5: .*nil pointer/);
  expect(stderr).toContain('the step "scale StatefulSet" of restore matches no object');
  expect(stderr).toMatch(/operations\/dump.yaml makes a Dump.*Add a rule for the kind to health/);
});
