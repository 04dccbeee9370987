import type { Capabilities } from '../../helm/template.ts';
import { lastGoodOf } from '../../helm/history.ts';
import { ignoring } from '../../kube/api-error.ts';
import { CRDS, pathOf, type KubeObject } from '../../kube/object.ts';
import { untilObject } from '../../kube/until.ts';
import { healthProblemOf } from '../../objects/health.ts';
import { loadAllObjects } from '../../objects/manifest.ts';
import type { Payload } from '../../release/desired.ts';
import type { Watch } from '../../watches/watch.ts';
import type { Services } from '../context.ts';
import { withRenderLimits } from './render-limits.ts';
import type { Step } from './step.ts';

/** With server-side apply, Helm 4 would overwrite a CRD that exists, even with an older version of it. */
export function helmCreatesCrds({ crds, serverSideApply }: Watch): boolean {
  return crds !== 'skip' && !serverSideApply;
}

/**
 * Helm creates the CRDs in a chart's `crds/` folder only on install, and never updates them. This creates those that a
 * new chart version adds and, if the watch has `crds: update`, also updates the existing ones.
 */
export async function applyCrds(step: Step, { chart, values }: Payload): Promise<void> {
  const { services, actor } = step.context;
  const { watch, history, target } = step.observation;
  if (!chart.hasCrds || watch.crds === 'skip') return;
  // All releases share the CRDs, so a release that is pinned or held on an older chart must not downgrade them.
  const updates = watch.crds === 'update' && target.chart?.digest === chart.digest;
  const good = lastGoodOf(history);
  const mayLackCrds = good ? good.inputs?.chart !== chart.digest : !helmCreatesCrds(watch);
  if (!updates && !mayLackCrds) return;

  const input = { ...(await capabilitiesOf(services)), chartPath: chart.path, values };
  const text = await withRenderLimits(step, (invocation) => services.helm.crds({ ...invocation, ...input }));
  const written: KubeObject[] = [];
  for (const crd of (await loadAllObjects(text)).filter(({ kind }) => kind === CRDS.kind)) {
    const answer = updates
      ? await actor.client.patch(pathOf(CRDS, crd.metadata), crd, {
          type: 'apply',
          query: { fieldManager: 'chartwright', force: 'true' },
        })
      : await actor.client.create(pathOf(CRDS), crd).catch(ignoring(403, 409));
    if (answer) written.push(answer);
  }
  for (const { metadata } of written) {
    await untilObject(actor.client, pathOf(CRDS, metadata), {
      goal: `CustomResourceDefinition ${metadata.name} to be established`,
      isReached: (crd) => crd !== undefined && !healthProblemOf(crd),
    });
  }
  if (written.length > 0) await services.helm.forgetApis();
}

/** The cluster's version and APIs, which `helm template` does not look up by itself. */
export async function capabilitiesOf({ client, discovery }: Services): Promise<Capabilities> {
  const { gitVersion } = await client.call<{ gitVersion: string }>({ method: 'GET', path: '/version' });
  const served = await discovery.all();
  const apiVersions = [...new Set(served.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]))];
  return { kubeVersion: gitVersion, apiVersions };
}
