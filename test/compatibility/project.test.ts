import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { projectFolder } from '../support/generated-project.ts';
import { acceptedFor } from './accepted-differences.ts';
import { FORMATS } from './formats.ts';
import { leavesOf, missingFrom } from './offered.ts';

/** What a generated file grants or declares, one line each. Descriptions are free to change. */
function factsOf(text) {
  const { rules = [], ...rest } = parse(text);
  const permissions = rules.flatMap(({ apiGroups, resources, verbs }) =>
    apiGroups.flatMap((group) => resources.flatMap((resource) => verbs.map((verb) => `${verb} ${group}/${resource}`))),
  );
  const fields = leavesOf(rest).filter(([field]) => !field.endsWith('.description'));
  return [...permissions, ...fields.map(([field, value]) => `${field}: ${value}`)];
}

describe.each(FORMATS)('$name', (format) => {
  const released = projectFolder(path.join(format.folder, 'project'));

  test('a project that the release generated passes validate', async () => {
    expect(await released.copy().attempt('validate')).toMatchObject({ exitCode: 0, stderr: '' });
  });

  test("generate loses nothing of that project, and leaves the user's files as they are", async () => {
    const project = released.copy();
    expect(await project.attempt('generate')).toMatchObject({ exitCode: 0, stderr: '' });
    await project.run('generate', '--check');

    const lost = [];
    for (const [name, text] of Object.entries(released.snapshot())) {
      if (name === 'watches.schema.json') continue;
      const mayGrow = text.startsWith('# Made by chartwright generate') || name.endsWith('kustomization.yaml');
      if (mayGrow)
        lost.push(...missingFrom(factsOf(project.read(name)), factsOf(text)).map((fact) => `${name}: ${fact}`));
      else expect(project.read(name), name).toBe(text);
    }
    expect(lost.sort()).toEqual(acceptedFor(format, 'generatedFacts'));
  });

  test('generate knows the checksums in that project, so it refreshes the files without --force', async () => {
    const project = released.copy();
    project.write(
      'helm-charts/site/templates/ingress.yaml',
      'apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: { name: site }\n',
    );
    project.edit('helm-charts/site/values.yaml', (text) => `${text}# A new value.\naddition: 1\n`);
    expect(await project.attempt('generate')).toMatchObject({ exitCode: 0, stderr: '' });
    expect(project.read('config/rbac/role.yaml')).toContain('ingresses');
    expect(project.read(`config/crd/bases/${format.group}_sites.yaml`)).toContain('A new value.');
  });
});
