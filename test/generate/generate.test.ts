import { rmSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { initProject, projectFolder } from '../support/generated-project.ts';
import { tools } from '../support/tools.ts';

const CRD = 'config/crd/bases/charts.example.com_typeds.yaml';
const SCHEMA = 'helm-charts/typed/values.schema.json';
const ROLE = 'config/rbac/role.yaml';

let original;
beforeAll(async () => void (original = await initProject('typed')));

test("this repository's config/ and watches.schema.json are up to date with both Helm 3 and Helm 4", async () => {
  const repository = projectFolder(process.cwd());
  for (const helm of [tools.helm3, tools.helm4]) {
    expect(await repository.run('generate', '--check', '--helm-binary', helm)).toMatchObject({ stderr: '' });
  }
});

test('updates the CRD after a chart change, warns of breaking changes, and leaves other files alone', async () => {
  const project = original.copy();
  project.edit('config/manager/manager.yaml', (text) => text.replace('replicas: 1', 'replicas: 2'));
  project.edit(ROLE, (text) => text.replaceAll('\n', '\r\n'));
  rmSync(project.at('config/rbac/extra_role.yaml'));
  project.edit(SCHEMA, (text) => text.replace('"fast", "safe"', '"fast"'));
  project.write('watches.schema.json', '{}');
  const before = project.snapshot();

  expect(await project.attempt('generate', '--check')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`${CRD} is out of date`),
  });
  expect(project.snapshot()).toEqual(before);
  expect((await project.run('generate')).stderr).toMatch(
    /stored Typed resources may be invalid.*\n {2}spec.mode must now be one of fast$/,
  );
  expect(project.snapshot()).toEqual({
    ...before,
    [CRD]: expect.not.stringContaining('safe'),
    'watches.schema.json': original.read('watches.schema.json'),
  });
});

test('serves an earlier API version as deprecated, which --prune does not drop', async () => {
  const project = original.copy();
  project.edit('watches.yaml', (text) => text.replace('v1alpha1', 'v1'));
  await project.run('generate', '--prune');
  const { versions } = project.yaml(CRD).spec;
  expect(versions).toMatchObject([
    { name: 'v1alpha1', served: true, storage: false, deprecated: true },
    { name: 'v1', served: true, storage: true },
  ]);
  expect(versions[1].deprecated).toBeUndefined();
  expect((await project.attempt('generate', '--drop-version', 'v1')).stderr).toContain('no CRD has v1 besides');
});

test('an edited role is replaced only with --force, and passes --check once its header is deleted', async () => {
  const project = original.copy();
  project.edit(ROLE, (text) => `${text}  - { apiGroups: [''], resources: [nodes], verbs: [get] }\n`);
  const edited = project.read(ROLE);
  expect((await project.run('generate')).stderr).toContain(`${ROLE} was edited by hand`);
  expect((await project.attempt('generate', '--check')).exitCode).toBe(1);

  project.edit('watches.yaml', (text) => `${text}  serviceAccountName: tenant\n`);
  expect(await project.attempt('generate')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('out of date, but was edited'),
  });
  expect(project.read(ROLE)).toBe(edited);

  project.edit(ROLE, (text) => text.replace(/.*\n/, ''));
  expect((await project.run('generate', '--check')).stderr).toContain(`${ROLE} was not made by chartwright generate`);
  await project.run('generate', '--force');
  expect(project.read(ROLE)).toContain('impersonate');
  expect(project.read(ROLE)).toContain('nodes');
});

test('a permission that the chart no longer needs stays in both roles until --prune', async () => {
  const project = original.copy();
  const template = 'helm-charts/typed/templates/budget.yaml';
  project.write(template, 'apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: { name: a }\n');
  await project.run('generate');
  rmSync(project.at(template));
  const before = project.snapshot();
  expect((await project.run('generate')).stderr).toMatch(
    /rbac.role.yaml keeps .*--prune.*\n {2}poddisruptionbudgets.policy: get, .*delete\n.*namespaced.role.yaml keeps/,
  );
  expect(project.snapshot()).toEqual(before);
  await project.run('generate', '--prune');
  expect(project.snapshot()).toEqual(original.snapshot());
});
