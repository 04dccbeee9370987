import { writerOf, type ActionInput } from '../../context/action-input.ts';
import type { Renderer } from '../../context/renderer.ts';
import { capabilitiesOf, runHelm } from '../../context/run-helm.ts';
import { lastGoodOf } from '../../helm/history.ts';
import { ignoring } from '../../kube/api-error.ts';
import { CRDS, pathOf, type KubeObject } from '../../kube/object.ts';
import { NotYet, untilDone } from '../../kube/until.ts';
import { healthProblemOf } from '../../objects/health.ts';
import { loadAllObjects } from '../../objects/manifest.ts';
import type { Payload } from '../../release/desired.ts';
import type { Watch } from '../../watches/watch.ts';

/** With server-side apply, Helm 4 would overwrite a CRD that exists, even with an older version of it. */
export function helmCreatesCrds({ crds, serverSideApply }: Watch): boolean {
  return crds !== 'skip' && !serverSideApply;
}

/**
 * Helm creates the CRDs in a chart's `crds/` folder only on install, and never updates them. This creates those that a
 * new chart version adds and, if the watch has `crds: update`, also updates the existing ones.
 */
export async function applyCrds(input: ActionInput, renderer: Renderer): Promise<void> {
  const { services, actor } = input.context;
  const { watch, history, target, desired } = input.observation;
  const { chart, values } = desired.payload as Payload;
  if (!chart.hasCrds || watch.crds === 'skip') return;
  // All releases share the CRDs, so a release that is pinned or held on an older chart must not downgrade them.
  const updates = watch.crds === 'update' && target.chart?.digest === chart.digest;
  const good = lastGoodOf(history);
  const mayLackCrds = good ? good.inputs?.chart !== chart.digest : !helmCreatesCrds(watch);
  if (!updates && !mayLackCrds) return;

  const given = { ...(await capabilitiesOf(services)), chartPath: chart.path, values };
  const text = await runHelm(input, renderer.access(), (invocation) => services.helm.crds({ ...invocation, ...given }));
  const writer = writerOf(input, 'helm');
  const written: KubeObject[] = [];
  for (const crd of (await loadAllObjects(text)).filter(({ kind }) => kind === CRDS.kind)) {
    const ref = { apiVersion: crd.apiVersion, kind: crd.kind, name: crd.metadata.name };
    const answer = updates
      ? await writer.patch(ref, crd, { type: 'apply', query: { fieldManager: 'chartwright', force: 'true' } })
      : await writer.create(ref, crd).catch(ignoring(403, 409));
    if (answer) written.push(answer);
  }
  for (const { metadata } of written) {
    await untilDone(async () => {
      const crd = await actor.client.get(pathOf(CRDS, metadata));
      if (!crd || healthProblemOf(crd)) throw new NotYet(`CustomResourceDefinition ${metadata.name} to be established`);
    });
  }
  if (written.length > 0) services.helm.forgetApis();
}
