// What a run takes from the revision that it acts on: the chart and values for its templates, and the secrets to mask.
import { allowedNamespacesOf } from '../context/renderer.ts';
import { withRenderLimits } from '../context/run-helm.ts';
import { stringifyJson, type Json } from '../formats/json.ts';
import { GuardedAccess } from '../guard/helm-access.ts';
import { NamespaceLimit } from '../guard/namespaces.ts';
import type { RenderOptions } from '../helm/commands.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { ignoring } from '../kube/api-error.ts';
import { pathOf, SECRETS, type KubeObject } from '../kube/object.ts';
import { namesReferredTo } from '../objects/references.ts';
import type { Mask } from '../redact/mask.ts';
import { recallChart } from '../release/chart-selection.ts';
import { objectsOfRecords, releaseMaskOf } from '../release/mask.ts';
import type { Operation } from '../watches/operations.ts';
import { StepFailure, type StepContext } from './context.ts';
import { paramsProblemOf, withDefaults } from './params.ts';
import { suffixOf } from './run-objects.ts';
import { filesOf, readTemplate, renderStep, type ChartFiles } from './step-template.ts';

/** What the templates of a run are rendered from. */
interface Source {
  operation: Operation;
  record: ReleaseRecord;
  chart: ChartFiles;
  templateOf: (file: string) => Promise<string>;
}

/** The objects of a step's template, rendered with the chart and values that are deployed. */
export function renderForRelease(context: StepContext, file: string, timeout: number): Promise<KubeObject[]> {
  const { run, release, workspace } = context;
  return withSource(context, async ({ operation, record, chart, templateOf }) =>
    renderStep({
      file,
      template: await templateOf(file),
      workspace,
      chart,
      chartName: record.chart.metadata.name,
      values: record.config ?? {},
      revision: release.revision,
      params: withDefaults(operation, run.spec.params),
      run: { name: run.metadata.name, suffix: suffixOf(run), startTime: run.status?.startTime ?? '' },
      render: (options) => dryRun(context, options, Math.min(timeout, context.watchContext.watch.timeout)),
    }),
  );
}

/** Throws if a template is missing. It is not rendered yet, because it may look up what an earlier step creates. */
export async function expectTemplates(context: StepContext, files: string[]): Promise<void> {
  if (files.length > 0) await withSource(context, ({ templateOf }) => Promise.all(files.map(templateOf)));
}

async function withSource<Result>(context: StepContext, use: (source: Source) => Promise<Result>): Promise<Result> {
  const { spec } = context.run;
  const { watch, charts, useChart } = context.watchContext;
  const operation = watch.operations.find(({ name }) => name === spec.operation);
  if (!operation) throw new StepFailure(`${spec.operation} has been removed from watches.yaml`, 'UnknownOperation');
  // Whoever may edit a run can forge the annotation which says that it has been checked.
  const problem = paramsProblemOf(operation, spec.params);
  if (problem) throw new StepFailure(problem, 'InvalidParams');
  const deployed = await readDeployed(context);
  if (!deployed) throw new StepFailure(`Revision ${context.release.revision} of the release no longer exists`);
  const { revision, record } = deployed;
  const { chart, missingFiles } = revision.inputs ? recallChart(charts, revision.inputs) : {};
  const newest = charts.choose();
  if (missingFiles?.provisional || newest.state === 'loading') throw new Error('the chart is still being fetched');

  const sourceWith = (files: ChartFiles): Source => ({
    operation,
    record,
    chart: files,
    // The backup before an upgrade may be for a release whose chart is older than the operation.
    templateOf: (file) =>
      newest.state === 'ready'
        ? useChart(newest.chart, () => readTemplate(file, operation.folder, [files, filesOf(newest.chart)]))
        : readTemplate(file, operation.folder, [files]),
  });
  return chart ? useChart(chart, () => use(sourceWith(filesOf(chart)))) : use(sourceWith(filesInRecord(record)));
}

/** Hides the release's secrets, and the data of every Secret that these objects use. */
export async function runMaskOf(context: StepContext, objects: KubeObject[] = []): Promise<Mask> {
  const { run, resource, release, actor, watchContext } = context;
  const { record } = (await readDeployed(context)) ?? {};
  const used = await Promise.all(
    namesReferredTo(objects as Json, 'Secret').map((name) =>
      actor.client.get(pathOf(SECRETS, { ...release, name })).catch(ignoring(403)),
    ),
  );
  return releaseMaskOf({
    ...watchContext,
    resource: resource ?? { ...run, spec: {}, status: undefined },
    configs: [{ values: record?.config ?? {} }, { values: run.spec.params ?? {}, resolved: [] }],
    objects: [
      ...(await objectsOfRecords(record ? [record] : [])),
      ...objects,
      ...used.filter((each) => each !== undefined),
    ],
  });
}

async function readDeployed({
  services: { records },
  release,
}: StepContext): Promise<{ revision: Revision; record: ReleaseRecord } | undefined> {
  const revision = (await records.history(release)).find(({ number }) => number === release.revision);
  const record = revision && (await records.read(revision).catch(ignoring(404)));
  return revision && record && { revision, record };
}

async function dryRun(context: StepContext, options: RenderOptions, timeout: number): Promise<string | undefined> {
  const { services, release, actor, resource, run, watchContext } = context;
  const namespaces = new NamespaceLimit(
    allowedNamespacesOf(watchContext.watch, resource ?? { ...run, status: undefined }),
  );
  const scope = { client: actor.client, discovery: services.discovery, release };
  const access = new GuardedAccess({ scope, namespaces });
  const slot = await context.acquireHelmSlot();
  try {
    const { manifest } = await withRenderLimits({ timeout, slot, isOutdated: context.isCancelled }, access, (onSpawn) =>
      services.helm.preview({ ...options, release, access, onSpawn }),
    );
    return manifest;
  } finally {
    slot.end();
  }
}

/** For a revision that somebody else deployed. A release record holds the chart without its subcharts. */
function filesInRecord({ chart }: ReleaseRecord): ChartFiles {
  const stored = [...(chart.templates ?? []), ...(chart.files ?? [])];
  return [
    { name: 'Chart.yaml', data: Buffer.from(stringifyJson({ ...chart.metadata, dependencies: undefined })) },
    { name: 'values.yaml', data: Buffer.from(stringifyJson(chart.values ?? {})) },
    ...stored.map(({ name, data = '' }) => ({ name, data: Buffer.from(data, 'base64') })),
  ];
}
