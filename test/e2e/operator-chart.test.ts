import { expect, test } from 'vitest';
import { sharedCluster } from '../support/cluster.ts';
import { projectFolder } from '../support/generated-project.ts';
import { startOperator } from '../support/operator.ts';
import { cases, eventually, tools } from '../support/tools.ts';

const cluster = sharedCluster();

/** What Helm would evaluate, delete or trim if it stood in a template as it is. */
const TEXTS = {
  action: '{{ .Release.Name }} {{- fail "evaluated" -}} {{{ `a` }}} {{/* b */}}',
  lines: 'a: {{ include "b" . }}\n---\nc\n',
  missing: 'Go prints <no value> for {{ .a }}',
  z: 'blank lines\n\n\n',
};

test.each(cases(['helm4'], ['helm3']))(
  "with %s, the operator's chart upgrades the CRDs, and a rollback or an uninstall leaves them and the releases",
  async (version) => {
    const [name, project] = [`shipped-${version}`, projectFolder()];
    await project.run('init', '--kind=Parcel', `--domain=${name}.example`, `--project-name=${name}`);
    const texts = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'texts' }, stringData: TEXTS };
    project.write('config/default/texts.yaml', JSON.stringify(texts));
    project.edit('config/default/kustomization.yaml', (text) => text.replace('resources:', '$&\n  - texts.yaml'));
    await project.run('bundle', '--format=helm', '--image=example.org/shipped:1');

    const [home, tenant] = [await cluster.namespace(), await cluster.namespace()];
    const helm = (...args) => cluster.helm([...args, '-n', home], { binary: tools[version] });
    const install = (...args) => helm('upgrade', '--install', name, project.at('chart'), ...args);
    const account = `${name}-controller-manager`;
    const podSpec = async () =>
      (await cluster.client.get(`/apis/apps/v1/namespaces/${home}/deployments/${account}`)).spec.template.spec;
    const listSecrets = (namespace) =>
      cluster.kubectl(['get', 'secrets', '-n', namespace, `--as=system:serviceaccount:${home}:${account}`]);

    await install(`--set=watchNamespaces={${tenant}}`);
    const { data } = await cluster.client.get(`/api/v1/namespaces/${home}/secrets/${name}-texts`);
    expect(Object.values(data).map((value) => atob(value))).toEqual(Object.values(TEXTS));
    await expect(listSecrets('default')).rejects.toThrow('Forbidden');

    // The sandbox runs no containers, so the operator runs here, with the pod's account, arguments and variables.
    const [{ args, env }] = (await podSpec()).containers;
    const operator = await startOperator({
      kubeconfig: await cluster.kubeconfigFor(home, account),
      cwd: project.folder,
      args: args.filter((arg) => !/bind-address/.test(arg)),
      env: Object.fromEntries(env.map((each) => [each.name, each.value])),
    });
    const kubectl = (...words) => cluster.kubectl([...words, '-n', tenant]);
    const crd = `parcels.charts.${name}.example`;
    await eventually(() => kubectl('apply', '-k', project.at('config/samples')));
    await expect.poll(() => kubectl('get', crd)).toMatch(/True +True +Healthy/);
    expect(operator.output()).not.toMatch(/forbidden/i);
    await operator.stop();

    project.edit('helm-charts/parcel/values.yaml', (text) => `${text}\n# Added {{ later }}.\ngreeting: hello\n`);
    await project.run('generate');
    await project.run('bundle', '--format=helm', '--version=0.0.2');
    await install('--set=image=example.org/shipped:2,metrics.enabled=false');
    expect(await kubectl('get', 'crd', crd, '-o=json')).toContain('Added {{ later }}.');
    expect((await podSpec()).containers).toMatchObject([{ image: 'example.org/shipped:2' }]);
    await eventually(() => listSecrets('default'));

    const rollBack = (revision) => helm('rollback', name, revision);
    await expect(rollBack('1')).rejects.toThrow('a rollback leaves this CRD as it is');
    expect(await kubectl('get', 'crd', crd, '-o=json')).toContain('Added {{ later }}.');
    expect((await podSpec()).containers).toMatchObject([{ image: 'example.org/shipped:1' }]);
    await install('--set=image=example.org/shipped:3');
    await rollBack('2');
    expect((await podSpec()).containers).toMatchObject([{ image: 'example.org/shipped:2' }]);

    const tenantObjects = () =>
      kubectl('get', `${crd},deployments,secrets`, '-o=jsonpath={..metadata.uid} {..deletionTimestamp}');
    const before = await tenantObjects();
    expect(before.trim().split(' ').length).toBeGreaterThan(2);
    await helm('uninstall', name);
    expect(await cluster.kubectl(['get', 'deployments', '-n', home, '-o=name'])).toBe('');
    expect(await kubectl('get', 'crd', crd, '-o=jsonpath={.metadata.deletionTimestamp}')).toBe('');
    expect(await tenantObjects()).toBe(before);
    await install();

    // The revisions have started at 1 again, and that must not look like a rollback.
    project.edit(`chart/templates/${crd}.customresourcedefinition.yaml`, (text) => text.replace('Added', 'Edited'));
    await install();
    expect(await kubectl('get', 'crd', crd, '-o=json')).toContain('Edited {{ later }}.');
  },
);
