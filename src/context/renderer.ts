import type { ObjectRef } from '../api/status.ts';
import type { JsonObject } from '../formats/json.ts';
import { GuardedAccess } from '../guard/helm-access.ts';
import { NamespaceLimit, type ChartReach } from '../guard/namespaces.ts';
import type { PreviewedRecord, RenderOptions } from '../helm/commands.ts';
import { HelmError } from '../helm/errors.ts';
import { inventoryOf, type ReleaseScope } from '../objects/live.ts';
import { renderOptionsOf, type Payload } from '../release/desired.ts';
import { causeOf } from '../release/helm-errors.ts';
import type { Observation } from '../release/observation.ts';
import type { Resource } from '../release/resource.ts';
import { finalValues } from '../values/layers.ts';
import type { Watch } from '../watches/watch.ts';
import { releaseScopeOf, type ActionInput } from './action-input.ts';
import { runHelm } from './run-helm.ts';

/** Renders the desired release without changing anything, within the namespaces that it may use. */
export class Renderer {
  readonly namespaces: NamespaceLimit;

  /** `preview` runs helm. The chart's files must stay in the cache while this object is in use. */
  constructor(
    private readonly observation: Observation,
    readonly scope: ReleaseScope,
    private readonly preview: (options: RenderOptions, access: GuardedAccess) => Promise<PreviewedRecord>,
  ) {
    const { watch, resource, live } = observation;
    const objects = live?.deployed.objects.map(({ ref }) => ref);
    this.namespaces = new NamespaceLimit(allowedNamespacesOf(watch, resource, objects), () => this.renderChartAlone());
  }

  static of(input: ActionInput): Renderer {
    const { context, observation } = input;
    return new Renderer(observation, releaseScopeOf(context), (options, access) =>
      runHelm(input, access, (invocation) => context.services.helm.preview({ ...invocation, ...options })),
    );
  }

  /** For a helm run that may only read. */
  access(): GuardedAccess {
    return new GuardedAccess({ scope: this.scope, namespaces: this.namespaces });
  }

  render(values?: JsonObject): Promise<PreviewedRecord> {
    const options = renderOptionsOf(this.observation.desired.payload as Payload);
    return this.preview({ ...options, values: values ?? options.values }, this.access());
  }

  private async renderChartAlone(): Promise<ChartReach> {
    const { scope } = this;
    const payload = this.observation.desired.payload as Payload;
    const access = new GuardedAccess({ scope });
    const values = finalValues(payload.watchValues, { values: {} });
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
