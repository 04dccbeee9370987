import { beforeAll, expect, test } from 'vitest';
import { projectFolder } from '../support/generated-project.ts';

/** The key of a Secret, its template, and the entry that it needs. */
const KEYS = [
  ['plain', '.Values.auth.password | default (randAlphaNum 16)', { path: 'auth.password', length: 16 }],
  [
    'fernet',
    '.Values.fernetKey | default (randAlphaNum 32 | b64enc)',
    { path: 'fernetKey', length: 32, encoding: 'base64' },
  ],
  ['encoded', '.Values.cookie | default (randAlphaNum 20) | b64enc', { path: 'cookie', length: 20 }],
  ['hex', '.Values.token | default (randAlphaNum 9 | sha256sum)', { path: 'token', length: 64, encoding: 'hex' }],
  ['url', 'printf "db://a:%s@db" (.Values.dbPass | default (randAlphaNum 12))', { path: 'dbPass', length: 12 }],
  ['choice', 'coalesce .Values.firstPass .Values.lastPass (randAlphaNum 14)', { path: 'lastPass', length: 14 }],
  [
    'joined',
    'printf "%s:%s" (.Values.dbPass | default (randAlphaNum 12)) (.Values.lastPass | default (randAlphaNum 14))',
  ],
  ['hash', 'htpasswd "admin" "fixed"'],
  ['session', 'randAlphaNum 16'],
  ['uuid', '.Values.clusterId | default uuidv4'],
];
const secret = (name, keys) =>
  `apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}-${name}\nstringData:\n${keys.map(([key, template]) => `  ${key}: {{ ${template} | quote }}\n`).join('')}`;
const CHART = {
  'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
  'values.yaml': "auth: { password: '' }\nfernetKey: null\nownSecret: ''\nbadKey: ''\npersistent: true\nobjects: []\n",
  'templates/secret.yaml': `{{ if .Values.badKey }}{{ fail "no" }}{{ end }}{{ if not .Values.ownSecret }}\n${secret('main', KEYS)}{{ end }}`,
  'templates/claim.yaml':
    '{{ if .Values.persistent }}\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: { name: data }\n{{ end }}',
  'templates/others.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a, namespace: kube-system }\n{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}`,
  'charts/db/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0\n',
  'charts/db/templates/secret.yaml': secret('db', [['root', '.Values.rootPassword | default (randAlphaNum 10)']]),
};

let original, initWarnings;
beforeAll(async () => {
  const chart = projectFolder();
  for (const [name, text] of Object.entries(CHART)) chart.write(name, text);
  original = projectFolder();
  initWarnings = (await original.run('init', '--helm-chart', chart.folder)).stderr;
});

test('init writes an entry for each drawn value in its own form, and warns of the keys that have none', async () => {
  const entries = [...KEYS.flatMap(([, , entry]) => entry ?? []), { path: 'db.rootPassword', length: 10 }];
  expect(new Set(original.yaml('watches.yaml')[0].generatedValues)).toEqual(new Set(entries));
  expect(initWarnings.match(/(?<=Secret key )\S+(?=.*rotatingSecrets)/g)).toEqual([
    '{release}-main/session',
    '{release}-main/uuid',
  ]);
  await original.run('generate', '--check');
});

const object = (kind, namespace?) => ({ apiVersion: 'v1', kind, metadata: { name: 'given', namespace } });
const ELSEWHERE = {
  objects: [
    object('ConfigMap', 'other'),
    object('Service', 'other'),
    object('Pod', 'kube-system'),
    object('Pod', 'own'),
  ],
};
const CLUSTER_SCOPED = { objects: [object('Namespace')] };

test.each([
  ['nothing if the keys are set', {}, {}, []],
  ['rotatingSecrets', { rotatingSecrets: ['uuid'] }, {}, [/key \{release\}-main\/session .* rotatingSecrets/]],
  [
    'generatedValues',
    { generatedValues: [] },
    { ownSecret: 'mine' },
    [/Add \{ path: db.rootPassword, length: 10 \} to generatedValues/],
  ],
  ['no password without data', { generatedValues: [] }, { persistent: false }, []],
  ['no password with dataProtection off', { generatedValues: [], dataProtection: 'off' }, {}, []],
  ['a namespace that only the spec adds', {}, ELSEWHERE, [/namespace other, .* allowNamespaces/]],
  ['no allowed namespace', { allowNamespaces: ['other'] }, ELSEWHERE, []],
  ['no namespace for a cluster-scoped kind', { releaseNamespace: 'own' }, ELSEWHERE, []],
  [
    'a cluster-scoped object',
    { allowNamespaces: ['other'] },
    CLUSTER_SCOPED,
    [/Namespace given, .* allowNamespaces: '\*'/],
  ],
  ["no object with '*'", { allowNamespaces: '*' }, CLUSTER_SCOPED, []],
])('validate names %s', async (_, keys, spec, expected) => {
  const project = original.copy();
  const [watch] = project.yaml('watches.yaml');
  project.write(
    'watches.yaml',
    JSON.stringify([{ ...watch, rotatingSecrets: ['uuid', '{release}-main/session'], ...keys }]),
  );
  const sample = {
    apiVersion: 'charts.example.com/v1alpha1',
    kind: 'Shop',
    metadata: { name: 'demo', namespace: 'own' },
    spec,
  };
  const [file] = project.yaml('config/samples/kustomization.yaml').resources;
  project.write(`config/samples/${file}`, JSON.stringify(sample));
  const { stdout, stderr } = await project.run('validate');
  expect(stdout).toContain('1 sample');
  expect(stderr.split('\n').filter(Boolean)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
