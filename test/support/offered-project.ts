import { stringify } from 'yaml';
import { projectFolder } from './generated-project.ts';
import { project, untilDiscovered } from './project.ts';
import { tools } from './tools.ts';

/** Works like `project` for the one kind `App`, but with a CRD that `chartwright generate` writes. */
export async function generatedProject(watch) {
  const fixture = await project({ App: { ...watch, crd: false } });
  const files = projectFolder(fixture.folder);
  const crdFile = files.at(`config/crd/bases/${fixture.group}_apps.yaml`);
  const manifest = (name, spec) =>
    stringify({ apiVersion: `${fixture.group}/v1`, kind: 'App', metadata: { name }, spec }, { version: '1.1' });
  const kubectl = (args, input?) => fixture.cluster.kubectl([...args, '--namespace', fixture.namespace], { input });
  return {
    ...fixture,
    files,
    kubectl,
    /** Resolves with what `generate` has printed to standard error. */
    async generateAndApply(...flags) {
      const { stderr } = await files.run('generate', ...flags);
      await kubectl(['apply', '--filename', crdFile]);
      await untilDiscovered(fixture.cluster.client, fixture.group, 'apps');
      return stderr;
    },
    /** Resolves with kubectl's error, or with an empty string. */
    refusalOf: (name, spec, ...flags) =>
      kubectl(['apply', '--filename=-', ...flags], manifest(name, spec)).then(
        () => '',
        (error) => error.stderr,
      ),
  };
}

/** Runs `chartwright diff` on the fixture's live resources. */
export function diffOf(fixture, ...args) {
  const flags = ['--namespace', fixture.namespace, '--kubeconfig', fixture.cluster.kubeconfig];
  return projectFolder(fixture.folder).attempt('diff', ...flags, '--helm-binary', tools.helm3, ...args);
}
