import { mkdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import { shellWord } from '../src/formats/shell.ts';
import type { ApiResource } from '../src/kube/object.ts';
import type { Options } from './options.ts';

const GROUP = 'bench.chartwright.io';

/** The custom resource kind that the benchmark uses. Each Site is one release of the benchmark's chart. */
export const SITES: ApiResource = { apiVersion: `${GROUP}/v1`, kind: 'Site', plural: 'sites', namespaced: true };

export const WATCH = { group: GROUP, version: 'v1', kind: SITES.kind };

export const SITE_CRD = {
  metadata: { name: `${SITES.plural}.${GROUP}` },
  spec: {
    group: GROUP,
    names: { kind: SITES.kind, plural: SITES.plural },
    scope: 'Namespaced',
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

/** The paths of the benchmark's operator project. */
export interface Project {
  watchesFile: string;
  chart: string;
  /** A wrapper script that appends one byte to `helmCountFile` and then runs the real helm. */
  helm: string;
  /** A file whose size is the number of times that helm has run. */
  helmCountFile: string;
}

const CLAIM = `apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "site.fullname" . }}
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
`;

/** Writes a watches.yaml, a chart made by `helm create`, and the helm wrapper. */
export async function createProject(
  folder: string,
  { helm, large, claim, watch }: { helm: string } & Pick<Options, 'large' | 'claim' | 'watch'>,
): Promise<Project> {
  const project = {
    watchesFile: path.join(folder, 'watches.yaml'),
    chart: path.join(folder, 'site'),
    helm: path.join(folder, 'bin/helm'),
    helmCountFile: path.join(folder, 'helm-tally'),
  };
  await execa(helm, ['create', project.chart]);
  await nameServiceNamespace(project);
  if (claim) await writeFile(path.join(project.chart, 'templates/claim.yaml'), CLAIM);
  if (large) {
    await addObjects(project, { name: 'settings', kind: 'ConfigMap', count: 80 });
    await addObjects(project, { name: 'credentials', kind: 'Secret', count: 20 });
  }
  await writeFile(project.watchesFile, JSON.stringify([{ ...WATCH, chart: project.chart, ...watch }]));

  await mkdir(path.dirname(project.helm));
  await writeFile(project.helmCountFile, '');
  const script = `#!/bin/sh\necho >> ${shellWord(project.helmCountFile)}\nexec ${shellWord(helm)} "$@"\n`;
  await writeFile(project.helm, script, { mode: 0o755 });
  return project;
}

/**
 * Adds `metadata.namespace` to the chart's Service, to keep the comparison fair. Operator SDK 1.38 notices drift
 * immediately only in kinds whose manifests name a namespace.
 */
async function nameServiceNamespace({ chart }: Project): Promise<void> {
  const file = path.join(chart, 'templates/service.yaml');
  const template = await readFile(file, 'utf8');
  await writeFile(file, template.replace('metadata:\n', 'metadata:\n  namespace: {{ .Release.Namespace }}\n'));
}

/** Adds a template to the chart that renders `count` ConfigMaps or Secrets. */
export async function addObjects(
  { chart }: Project,
  { name, kind, count }: { name: string; kind: 'ConfigMap' | 'Secret'; count: number },
): Promise<void> {
  const template = `{{- range $index := until ${count} }}
---
apiVersion: v1
kind: ${kind}
metadata:
  name: {{ include "site.fullname" $ }}-${name}-{{ $index }}
  labels:
    {{- include "site.labels" $ | nindent 4 }}
data:
  content: {{ print $.Release.Name $index | sha256sum | repeat 8 | quote }}
{{- end }}
`;
  await writeFile(path.join(chart, 'templates', `${name}.yaml`), template);
}

/** The version is in a label of the pods, so this replaces them all. */
export async function raiseVersion({ chart }: Project): Promise<void> {
  const file = path.join(chart, 'Chart.yaml');
  await writeFile(file, (await readFile(file, 'utf8')).replace(/^version: .*/m, 'version: 0.2.0'));
}
