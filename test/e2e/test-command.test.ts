import { readdirSync, rmSync } from 'node:fs';
import { execa, execaNode } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { projectFolder } from '../support/generated-project.ts';
import { tempFolder, tools } from '../support/tools.ts';

const TEMPLATES = 'operator/helm-charts/app/templates';
const SAMPLES = 'operator/config/samples';

const when = (value, template) => `{{ if .Values.${value} }}\n${template}\n{{ end }}\n`;
const head = (apiVersion, kind, suffix = '') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: { name: '{{ .Release.Name }}${suffix}' }`;
const claim = (suffix) =>
  when(
    'claim',
    `${head('v1', 'PersistentVolumeClaim', suffix)}\nspec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }`,
  );
const SECRET = `{{ $kept := dig "data" "kept" "" (lookup "v1" "Secret" .Release.Namespace .Release.Name) }}
${head('v1', 'Secret')}
data:
  kept: {{ $kept | default (randAlphaNum 16 | b64enc) }}
  session: {{ randAlphaNum 16 | b64enc }}
  {{ if .Values.drawn }}password: {{ randAlphaNum 16 | b64enc }}{{ end }}
`;
const app = (name, spec = {}) =>
  stringify({ apiVersion: 'charts.example.com/v1alpha1', kind: 'App', metadata: { name }, spec });

let original;
let initOutput;
beforeAll(async () => {
  original = projectFolder();
  const files = {
    'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
    'values.schema.json': '{ "properties": { "size": { "type": "integer" } } }',
    'templates/secret.yaml': when('secret', SECRET),
    'templates/claim.yaml': claim('-data'),
    'templates/budget.yaml': when('budget', `${head('policy/v1', 'PodDisruptionBudget')}\nspec: { maxUnavailable: 1 }`),
    'templates/old.yaml': when('old', head('v1', 'Secret', '-old')),
    'templates/check.yaml': when('broken', '{{ fail "broken is not supported" }}'),
  };
  for (const [name, text] of Object.entries(files)) original.write(`operator/helm-charts/app/${name}`, text);
  await git(original, 'init');
  initOutput = await projectIn(original).run('init', '--helm-chart=helm-charts/app');
  // In a real cluster, no release would get a change before the next 29 February.
  original.edit('operator/watches.yaml', (text) =>
    text.replace(
      / {2}rollout:\n/,
      "  rotatingSecrets: [session]\n$&    window: { schedule: '0 0 29 2 *', duration: 1m }\n",
    ),
  );
  rmSync(original.at(SAMPLES), { recursive: true });
});

const projectIn = (repository) => projectFolder(repository.at('operator'));
const git = (repository, ...args) =>
  execa('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
    cwd: repository.folder,
    env: { GIT_CONFIG_GLOBAL: '/dev/null' },
  });

/** A repository whose only commit has the project in a subfolder, with these samples. */
async function committed(samples) {
  const repository = original.copy();
  for (const [name, spec] of Object.entries(samples)) repository.write(`${SAMPLES}/${name}.yaml`, app(name, spec));
  await git(repository, 'add', '.');
  await git(repository, 'commit', '--message=First');
  return repository;
}

/** Runs the command, and checks that it leaves no file behind. */
async function runTest(repository, ...args) {
  const temp = tempFolder();
  const options = { cwd: repository.at('operator'), env: { TMPDIR: temp }, reject: false };
  const result = await execaNode(tools.chartwright, ['test', ...args], options);
  expect(readdirSync(temp)).toEqual([]);
  return result;
}

test.concurrent(
  'one run names a hold, a changed Secret, a lost value and a missing permission, each with its sample',
  async () => {
    const repository = await committed({
      fine: { secret: true },
      held: { claim: true },
      drawn: { secret: true, drawn: true },
      pruned: { budget: true },
      lost: { old: true },
    });
    rmSync(repository.at(`${TEMPLATES}/old.yaml`));
    repository.write(`${TEMPLATES}/claim.yaml`, claim('-renamed'));
    rmSync(repository.at(`${TEMPLATES}/budget.yaml`));
    repository.edit('operator/watches.yaml', (text) => `${text}  upgrades: [{ to: 2.0.0, moves: { budget: null } }]\n`);
    repository.edit('operator/helm-charts/app/Chart.yaml', (text) => text.replace('1.0.0', '2.0.0'));
    await projectIn(repository).run('generate', '--prune');

    const { exitCode, stderr } = await runTest(repository, '--from=HEAD');
    expect(stderr).toMatch(/^ {2}App held: .*ApprovalRequired .*PersistentVolumeClaim held-data/m);
    expect(stderr).toMatch(/^ {2}App drawn: the upgrade changed the key password of the Secret drawn/m);
    expect(stderr).toMatch(/^ {2}App lost: .*ValuesWouldBeLost .*an effect: old/m);
    expect(stderr).toMatch(/^ {2}App pruned: .*poddisruptionbudgets.* is forbidden/m);
    expect(stderr).not.toMatch(/App fine|key (session|kept)|not ready after/);
    expect(exitCode).toBe(1);
  },
);

test.concurrent('a good upgrade passes, with samples that are new, removed or refused', async () => {
  const repository = await committed({ removed: { secret: true, budget: true } });
  rmSync(repository.at(`${TEMPLATES}/budget.yaml`));
  repository.edit('operator/watches.yaml', (text) => `${text}  upgrades: [{ to: 2.0.0, moves: { budget: null } }]\n`);
  repository.edit('operator/helm-charts/app/Chart.yaml', (text) => text.replace('1.0.0', '2.0.0'));
  rmSync(repository.at(`${SAMPLES}/removed.yaml`));
  repository.write(`${SAMPLES}/new.yaml`, app('new', { claim: true }));
  repository.write(
    `${SAMPLES}/refused/edits.yaml`,
    `${app('new', { size: 'large' })}---\n${app('new', { claim: true, broken: true })}`,
  );
  await projectIn(repository).run('generate');
  const before = await git(repository, 'status', '--porcelain');

  const { exitCode, stdout, stderr } = await runTest(repository, '--from=HEAD');
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  expect(stdout).toMatch(
    /App removed: Deployed at revision 2, Ready.*App new: Deployed at revision 1, Ready.*spec.size: Invalid.*broken is not supported/s,
  );
  expect((await git(repository, 'status', '--porcelain')).stdout).toBe(before.stdout);
});

test.concurrent('a resource that is not refused fails the test, here under the roles for one namespace', async () => {
  const repository = original.copy();
  repository.write(`${SAMPLES}/refused/valid.yaml`, app('valid'));
  expect(await runTest(repository, '--roles=config/namespaced')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('refused/valid.yaml:1 was not refused: App app-operator-system/valid: Deployed'),
  });
});

test.concurrent.for([
  ['--from=--output=x; exit', 'names no commit of this repository: "--output=x; exit"'],
  ['--form=HEAD', 'unknown option'],
])('%s is an error', async ([flag, message]) => {
  expect(await runTest(original, flag)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
});

test("init's workflow runs in the project's folder, and init says where GitHub looks for it", () => {
  const file = '.github/workflows/test-app-operator.yaml';
  const { defaults, steps } = projectIn(original).yaml(file).jobs.test;
  expect(defaults.run['working-directory']).toBe('operator');
  expect(steps.at(-1).run).toMatch(/^chartwright test .*--from/);
  expect(initOutput.stderr).toContain(`move ${file} to ../${file}`);
});
