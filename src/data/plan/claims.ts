// Plans the changes to volume claims: those in the manifest, and those that a StatefulSet makes from its templates.
import { Refusal } from '../../api/reasons.ts';
import { canonicalJson, valueAt, type Json } from '../../formats/json.ts';
import { mergePatch } from '../../formats/merge-patch.ts';
import type { ApiError } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { pathOf, PODS, VOLUME_CLAIMS, type KubeObject } from '../../kube/object.ts';
import {
  capacityOf,
  claimNamesOf,
  claimPrefixOf,
  claimTemplatesOf,
  deletesClaims,
  exceedsCapacity,
  findTemplate,
  hasTemplateChanges,
  lacksCapacity,
  ordinalsOf,
  requestOf,
  sizeOf,
  withoutOrdinal,
  withRequest,
  withTemplateChanges,
  type ClaimLike,
} from '../../objects/claim-templates.ts';
import { hasAllOf } from '../../objects/drift.ts';
import { claimRefOf, claimsOf } from '../../objects/owned-claims.ts';
import { withHelmMetadata } from '../../objects/owner-references.ts';
import { checkWithServer, dryRunCreate, dryRunPatch, invalidity, quotaStateOf } from './dry-run.ts';
import type { Effect, ObjectChange, PlanContext } from './effect.ts';

const CANNOT_RESIZE = /only dynamically provisioned pvc can be resized/;

/** Helm patches a claim wherever it differs from the manifest, so it also tries to shrink one that was expanded by hand. */
export async function planClaim(change: ObjectChange, context: PlanContext): Promise<Effect[]> {
  const { ref, path, before, after, live } = change;
  if (!live) return checkWithServer(change, context);
  const isUnchanged = canonicalJson(before?.spec) === canonicalJson(after.spec);
  if (isUnchanged && hasAllOf(after.spec as Json, live.spec as Json, ['spec'])) return [];
  const error = await dryRunPatch(context.scope.client, path, mergePatch({}, { spec: after.spec }));
  const refusal = error && refusalOf(error, live, after);
  if (refusal) return [{ type: 'refuse', ref, error: refusal }];
  return sizeOf(after) > sizeOf(live) ? [{ type: 'expand', ref }] : [];
}

export async function planStatefulSet(change: ObjectChange, context: PlanContext): Promise<Effect[]> {
  const { before, after, live } = change;
  const claimEffects = [...planScaleDown(change), ...(await planTemplateClaims(change, context))];
  // With the live sizes, labels and annotations in its templates, the dry run shows whether anything else is immutable.
  const rest = live
    ? { ...change, before: before && withTemplateChanges(before, live), after: withTemplateChanges(after, live) }
    : change;
  const checked = await checkWithServer(rest, context);
  return [...claimEffects, ...(checked.length > 0 ? checked : await planReplacement(change, context))];
}

export function planScaleDown({ ref: { namespace }, before, after, live }: ObjectChange): Effect[] {
  // Dropping `replicas` from a manifest sets it to 1.
  const setsReplicas = [before, after].some((each) => (valueAt(each, ['spec', 'replicas']) ?? undefined) !== undefined);
  const movesOrdinals = live && ordinalsOf(live).start !== ordinalsOf(after).start;
  if (!live || !(setsReplicas || movesOrdinals) || !deletesClaims(after, 'whenScaled')) return [];
  const inUse = new Set(claimNamesOf(after));
  return claimNamesOf(live)
    .filter((name) => !inUse.has(name))
    .map((name) => ({ type: 'delete-claim', ref: claimRefOf({ namespace, name }) }));
}

/**
 * Passes a change of a claim template on to its claims. The manifests are compared, and not the live StatefulSet, because
 * that may have been replaced before a crash, or deleted by hand.
 */
async function planTemplateClaims({ ref, before, after }: ObjectChange, { scope }: PlanContext): Promise<Effect[]> {
  if (before && !hasTemplateChanges(before, after)) return [];
  const claims = await claimsOf(after, scope.client).catch((error: Error) => error);
  if (claims instanceof Error) return before ? [{ type: 'refuse', ref, error: claims }] : [];
  return planClaimUpdates(claims, { before, after }, scope.client);
}

/** Plans the patches that take a StatefulSet's claims from the templates of `before` to those of `after`. */
export async function planClaimUpdates(
  claims: KubeObject[],
  { before, after }: Pick<ObjectChange, 'before' | 'after'>,
  client: KubeClient,
): Promise<Effect[]> {
  const effects: Effect[] = [];
  for (const template of claimTemplatesOf(after)) {
    const own = claims.filter(({ metadata }) => withoutOrdinal(metadata.name) === claimPrefixOf(template, after));
    for (const claim of own) {
      const claimRef = claimRefOf(claim.metadata);
      // A new StatefulSet may take back retained claims. Those grow to its size, and are left as they are if larger.
      const earlier = findTemplate(before, template) ?? withRequest(template, 0);
      if (!before && sizeOf(claim) >= sizeOf(template)) continue;
      const patch = claimPatchOf(claim, { earlier, template });
      const error = await dryRunPatch(client, pathOf(VOLUME_CLAIMS, claimRef), patch);
      if (error) effects.push({ type: 'refuse', ref: claimRef, error: refusalOf(error, claim, template) ?? error });
      else effects.push({ type: 'update-claim', ref: claimRef, patch });
      if (!error && sizeOf(template) > sizeOf(earlier)) effects.push({ type: 'expand', ref: claimRef });
    }
  }
  return effects;
}

function claimPatchOf(
  claim: KubeObject & ClaimLike,
  { earlier, template }: Record<'earlier' | 'template', ClaimLike>,
): object {
  const metadataOf = ({ metadata }: ClaimLike): object => ({
    labels: metadata?.labels ?? {},
    annotations: metadata?.annotations ?? {},
  });
  const patch = { metadata: mergePatch(metadataOf(earlier), metadataOf(template)) };
  const grows = sizeOf(template) > sizeOf(earlier) && sizeOf(template) > sizeOf(claim);
  const isSmaller = sizeOf(template) < sizeOf(earlier);
  // The API server accepts a smaller request as long as it is above the capacity. A rollback leaves the request as it
  // was, so a template may have to lower it although it has grown itself.
  const isCorrection = sizeOf(template) > sizeOf(earlier) && exceedsCapacity(template, claim);
  const shrinks = sizeOf(template) < sizeOf(claim) && (isSmaller || isCorrection);
  return grows || shrinks ? withRequest(patch, requestOf(template)) : patch;
}

/** The replacement differs from the live StatefulSet only in its claim templates. Helm then makes all other changes. */
async function planReplacement(change: ObjectChange, context: PlanContext): Promise<Effect[]> {
  const { ref, collection, after, live } = change;
  const current = live ?? (await findInterrupted(change, context));
  if (!current || !(hasTemplateChanges(current, after) || current.metadata.deletionTimestamp)) return [];
  const base = context.isRollback ? withoutUnfinishedUpdate(current, after) : current;
  const { apiVersion, kind, spec } = withTemplateChanges(base, after);
  const { name, namespace, labels, annotations } = current.metadata;
  // Setting `blockOwnerDeletion` may need a right on the owner. The guard sets it again for the resource itself.
  const ownerReferences = current.metadata.ownerReferences?.map((owner) => ({
    ...owner,
    blockOwnerDeletion: undefined,
  }));
  const replacement = { apiVersion, kind, metadata: { name, namespace, labels, annotations, ownerReferences }, spec };
  const error = await dryRunCreate(context.scope.client, collection, replacement);
  // A quota is checked after everything else, and still counts the live StatefulSet.
  if (error && !(live && quotaStateOf(error) === 'full'))
    return [{ type: 'refuse', ref, error: invalidity(error) ? new Refusal(error.message) : error }];
  return [{ type: 'replace', ref, live, replacement }];
}

/**
 * A new StatefulSet takes its pod template for its current revision. With the template of an update that is stuck, the
 * failing pod would then count as current, and never be replaced. So it gets the template that the rollback restores.
 */
function withoutUnfinishedUpdate(live: KubeObject, target: KubeObject): KubeObject {
  if (valueAt(live, ['status', 'currentRevision']) === valueAt(live, ['status', 'updateRevision'])) return live;
  return { ...live, spec: { ...(live.spec as object), template: valueAt(target, ['spec', 'template']) } };
}

/**
 * After a crash between deleting a StatefulSet and creating it, its pods still run. Helm would create it with the
 * manifest's replicas, and so scale away the pods that an autoscaler has added. This rebuilds it with all of them.
 */
async function findInterrupted({ ref, before }: ObjectChange, { scope }: PlanContext): Promise<KubeObject | undefined> {
  if (!before) return undefined;
  const prefix = `${ref.name}-`;
  const pods = await scope.client.list(pathOf(PODS, { namespace: ref.namespace }), { metadataOnly: true });
  const ordinals = pods
    .filter(({ metadata }) => withoutOrdinal(metadata.name) === prefix && !metadata.deletionTimestamp)
    .map(({ metadata }) => Number(metadata.name.slice(prefix.length)));
  if (ordinals.length === 0) return undefined;
  const replicas = Math.max(...ordinals) + 1 - ordinalsOf(before).start;
  return withHelmMetadata({ ...before, spec: { ...(before.spec as object), replicas } }, scope.release);
}

/** Undefined if the error may pass by itself, like a missing permission or an exceeded quota. */
function refusalOf(error: ApiError, claim: KubeObject, wanted: ClaimLike): Error | undefined {
  const what = `PersistentVolumeClaim ${claim.metadata.name}`;
  const [from, to] = [requestOf(claim), requestOf(wanted)];
  if (CANNOT_RESIZE.test(error.message)) {
    const className = valueAt(claim, ['spec', 'storageClassName']) as string | undefined;
    const cause = className
      ? `its StorageClass ${className} does not have allowVolumeExpansion`
      : 'it has no StorageClass';
    return new Refusal(`${what} cannot grow from ${from} to ${to}, because ${cause}`);
  }
  if (!invalidity(error)) return undefined;
  // Unlike a `Refusal`, this is tried again.
  if (valueAt(claim, ['status', 'phase']) === 'Pending' && sizeOf(wanted) > sizeOf(claim))
    return new Error(`${what} cannot grow from ${from} to ${to} until it is bound`);
  const shrinks = error.message.includes('can not be less than');
  const least = lacksCapacity(claim) ? `more than ${capacityOf(claim)}, which it has` : `${from} or more`;
  return new Refusal(shrinks ? `${what} cannot shrink from ${from} to ${to}. Ask for ${least}` : error.message);
}
