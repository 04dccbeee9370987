// Versions of one small database chart, each of which renames some of its values.

import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { stringify } from 'yaml';

/** Where each major version reads its values, and under which key its Secret has the password. */
const LAYOUTS = {
  1: { memory: 'memory', size: 'size', password: 'password', key: 'db-password', variable: 'key' },
  2: { memory: 'primary.memory', size: 'primary.size', password: 'auth.password', key: 'password', variable: 'name' },
};
export const MOVES = { memory: 'primary.memory', size: 'primary.size', password: 'auth.password' };

const MIGRATION = `apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-migration
  annotations:
    helm.sh/hook: post-upgrade
    {{- with .Values.migration }}
    sandbox.chartwright.io/outcome: {{ . }}
    {{- end }}
spec: { restartPolicy: Never, containers: [{ name: migrate, image: example.test/db:1 }] }
`;

/** Like Bitnami's, version 2 has another selector, and fails if it finds its Secret without the key. */
export async function writeDatabaseChart(folder, version, { podAnnotations = {}, migrates = false } = {}) {
  const major = Math.min(Number.parseInt(version), 2);
  const { key, variable, ...paths } = LAYOUTS[major];
  const defaults = { memory: '1Gi', size: '1Gi', password: '' };
  const values =
    major === 1
      ? { ...defaults, undeclared: 'a' }
      : { primary: { memory: '1Gi', size: '1Gi' }, auth: { password: '' } };
  const labels = `{ app: {{ .Release.Name }}, layout: v${major} }`;
  const template = `{{- $found := (lookup "v1" "Secret" .Release.Namespace .Release.Name).data }}
{{- if and $found (not (hasKey $found "${key}")) }}{{ fail "the Secret has no key ${key}" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }} }
data: { ${key}: {{ .Values.${paths.password} | b64enc | default (get ($found | default dict) "${key}") | default (randAlphaNum 16 | b64enc) | quote }} }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: {{ .Release.Name }} }
spec:
  selector: { matchLabels: ${labels} }
  template:
    metadata:
      labels: ${labels}
      annotations: {{ merge (dict "version" .Chart.Version "note" (.Values.undeclared | default "")) (.Values.annotations | default dict) (${JSON.stringify(JSON.stringify(podAnnotations))} | fromJson) | toJson }}
    spec:
      containers:
        - name: db
          image: example.test/db:1
          resources: { limits: { memory: {{ .Values.${paths.memory} }} } }
          env: [{{ range .Values.env }}{ name: {{ .${variable} | default "UNNAMED" }}, value: {{ quote .value }} },{{ end }}]
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: {{ .Values.${paths.size} }} } } }
`;
  await mkdir(path.join(folder, 'templates'), { recursive: true });
  await writeFile(path.join(folder, 'Chart.yaml'), stringify({ apiVersion: 'v2', name: 'db', version }));
  await writeFile(path.join(folder, 'values.yaml'), stringify(values));
  await writeFile(path.join(folder, 'templates/db.yaml'), template);
  if (migrates) await writeFile(path.join(folder, 'templates/migration.yaml'), MIGRATION);
  return folder;
}
