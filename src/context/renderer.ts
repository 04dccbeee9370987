import type { ObjectRef } from '../api/status.ts';
import type { Chart } from '../charts/chart.ts';
import type { JsonObject } from '../formats/json.ts';
import { GuardedAccess, type AccessOptions } from '../guard/helm-access.ts';
import { NamespaceLimit, type ChartReach } from '../guard/namespaces.ts';
import type { Invocation, PreviewedRecord, RenderOptions } from '../helm/commands.ts';
import { HelmError } from '../helm/errors.ts';
import { lastGoodOf } from '../helm/history.ts';
import type { KubeObject } from '../kube/object.ts';
import { NotYet, untilDone } from '../kube/until.ts';
import { inventoryOf, type ReleaseScope } from '../objects/live.ts';
import { recallChart } from '../release/chart-selection.ts';
import { renderOptionsOf, type Payload } from '../release/desired.ts';
import { causeOf } from '../release/helm-errors.ts';
import { adoptsObjects, recreatedKindsOf, type Observation } from '../release/observation.ts';
import { mayTakeObject } from '../release/ownership.ts';
import type { Resource } from '../release/resource.ts';
import { finalValues } from '../values/layers.ts';
import { SAMPLE_NAMES } from '../watches/placeholders.ts';
import type { Watch } from '../watches/watch.ts';
import { releaseScopeOf, type ActionInput } from './action-input.ts';
import type { Services, WatchContext } from './context.ts';
import { capabilitiesOf, runHelm } from './run-helm.ts';

/** What rendering needs of the operator, or of `chartwright diff`. */
export interface RenderTools extends Pick<WatchContext, 'charts' | 'useChart' | 'knownKeys'> {
  services: Pick<Services, 'helm' | 'client' | 'discovery' | 'records'>;
  run: <Result>(access: GuardedAccess, helm: (invocation: Invocation) => Promise<Result>) => Promise<Result>;
}

/** Renders the desired release without changing anything, within the namespaces that it may use. */
export class Renderer {
  readonly namespaces: NamespaceLimit;

  constructor(
    private readonly observation: Observation,
    readonly scope: ReleaseScope,
    readonly tools: RenderTools,
  ) {
    const { watch, resource, live } = observation;
    const objects = live?.deployed.objects.map(({ ref }) => ref);
    this.namespaces = new NamespaceLimit(allowedNamespacesOf(watch, resource, objects), () => this.renderChartAlone());
  }

  static of(input: ActionInput): Renderer {
    const { context, observation } = input;
    const run: RenderTools['run'] = (access, helm) => runHelm(input, access, helm);
    return new Renderer(observation, releaseScopeOf(context), {
      ...context.watchContext,
      services: context.services,
      run,
    });
  }

  /** Without `accept`, for a helm run that may only read. */
  access(accept?: AccessOptions['accept']): GuardedAccess {
    const recreated = recreatedKindsOf(this.observation, this.observation.desired.payload?.chart.version);
    const adopts = (live: KubeObject): boolean => adoptsObjects(this.observation) && mayTakeObject(live, this.scope);
    return new GuardedAccess({ scope: this.scope, namespaces: this.namespaces, recreated, adopts, accept });
  }

  /** The manifest and hooks of a first install of any chart, in which `lookup` finds nothing. */
  async template(chart: Chart, options: Omit<RenderOptions, 'chartPath'>): Promise<string> {
    const { services, useChart, run } = this.tools;
    const given = { ...(await capabilitiesOf(services)), ...options, chartPath: chart.path };
    return useChart(chart, () =>
      run(this.access(), (invocation) => services.helm.template({ ...invocation, ...given })),
    );
  }

  /** The chart of the last good revision, if it can still be had. */
  async deployedChart(): Promise<Chart | undefined> {
    const inputs = lastGoodOf(this.observation.history)?.inputs;
    return (
      inputs &&
      untilDone(() => {
        const { chart, missingFiles } = recallChart(this.tools.charts, inputs);
        return missingFiles?.provisional
          ? Promise.reject(new NotYet(`chart version ${inputs.chartVersion}`))
          : Promise.resolve(chart);
      })
    );
  }

  render(values?: JsonObject): Promise<PreviewedRecord> {
    const options = renderOptionsOf(this.observation.desired.payload as Payload);
    return this.preview({ ...options, values: values ?? options.values }, this.access());
  }

  private preview(options: RenderOptions, access: GuardedAccess): Promise<PreviewedRecord> {
    const { services, useChart, run } = this.tools;
    const { chart } = this.observation.desired.payload as Payload;
    return useChart(chart, () => run(access, (invocation) => services.helm.preview({ ...invocation, ...options })));
  }

  private async renderChartAlone(): Promise<ChartReach> {
    const { scope } = this;
    const payload = this.observation.desired.payload as Payload;
    const access = new GuardedAccess({ scope });
    // A tenant chooses the resource's name, which must not make a namespace the chart's own.
    const names = { ...SAMPLE_NAMES, namespace: scope.release.namespace };
    const { earlierValues, values: newest } = this.observation.watchInputs;
    const values = finalValues(
      earlierValues(payload.watchValues.digest) ?? newest,
      { names, layers: [] },
      payload.chart.version,
    );
    // A chart that cannot be rendered without a resource's values shows no namespace to be its own.
    const record = await this.preview({ ...renderOptionsOf(payload), values }, access).catch((error: unknown) => {
      if (!(error instanceof HelmError) || causeOf({ message: error.message }) === 'outside') throw error;
    });
    return { objects: record ? await inventoryOf(record, scope) : [], reads: access.reads };
  }
}

/** A release may use its own namespace, those where it has objects already, and those that its watch allows. */
export function allowedNamespacesOf(watch: Watch, { metadata, status }: Resource, objects: ObjectRef[] = []): string[] {
  // Whoever may write a cluster-scoped resource is no tenant of a namespace.
  if (metadata.namespace === undefined) return ['*'];
  const used = [...objects, ...(status?.inventory ?? [])].flatMap(({ namespace }) => namespace ?? []);
  return [...new Set([metadata.namespace, ...used, ...watch.allowNamespaces])];
}
