import type { Annotations, DeletionPolicy } from '../api/annotations.ts';
import { KEPT_FOR_ANNOTATION } from '../api/labels.ts';
import type { InventoryEntry, ObjectRef } from '../api/status.ts';
import { releaseScopeOf, type ActionInput } from '../context/action-input.ts';
import { isMadeBy } from '../guard/writer.ts';
import { lastGoodOf } from '../helm/history.ts';
import { ignoring } from '../kube/api-error.ts';
import { groupOf, isCustom } from '../kube/object.ts';
import { deletesClaims } from '../objects/claim-templates.ts';
import { findLive, type LiveEntry } from '../objects/live.ts';
import { among, loadManifest, uniqueRefs } from '../objects/manifest.ts';
import { claimRefOf, ownsClaims } from '../objects/owned-claims.ts';
import { hasAddedPolicy, isKept } from '../objects/resource-policy.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { ResourceEvent } from '../release/action.ts';
import type { Observation } from '../release/observation.ts';
import { ALWAYS_PROTECTED, isData, isOneOf, isProtected } from '../watches/kinds.ts';
import { watchId, type Watch } from '../watches/watch.ts';
import { generatedSecretOf } from './generate-values.ts';
import { namedClaimsOf } from './mounts.ts';
import { claimRefsOf, existingClaims, hasData, partOf } from './retained.ts';

const MAX_OBJECTS_IN_COMMAND = 10;

/**
 * What deleting the resource does to its release. Undefined if the annotation is invalid, so that nothing is deleted on a
 * guess. Deleting a CRD deletes every resource of its kind, which is seldom meant to delete their data.
 */
export function deletionPolicyOf(
  { deletionPolicy: annotated }: Annotations,
  watch: Watch,
  { isCrdDeleted = false } = {},
): DeletionPolicy | undefined {
  if (annotated === 'invalid') return undefined;
  const policy = annotated ?? watch.deletionPolicy;
  if (!isCrdDeleted || policy === 'orphan' || watch.dataProtection === 'off') return policy;
  return watch.dataProtection === 'hold' ? 'orphan' : 'keep-data';
}

/** What stays when a release is uninstalled. */
export interface KeptData {
  /** Whether even the claims stay that Kubernetes would delete with their owners. */
  keepsData: boolean;
  /** That is so only because the operator may not find out whether the CRD is being deleted. */
  keepsDataInDoubt: boolean;
  retained: ObjectRef[];
  /** All data that the release has used and that stays, also if it was never part of the release. */
  data: ObjectRef[];
}

/** What was retained earlier, the data that the deletion policy leaves, and while any data stays the release's Secrets. */
export async function findKeptData(
  { context, observation }: ActionInput,
  inventory: InventoryEntry[],
): Promise<KeptData> {
  const { watch, history, deletionPolicy, mayBeCrdDeletion } = observation;
  const scope = releaseScopeOf(context);
  const existing = (await findLive(inventory, scope)).filter(
    (found) => isMadeBy(scope, found) && !found.live.metadata.deletionTimestamp,
  );
  const good = lastGoodOf(history);
  const record = good && (await context.services.records.readIfPossible(good));
  const objects = existing.map(({ entry: { hook, ...ref }, live }) => ({ ref, object: live, hook }));
  const manifest = record ? await loadManifest(record.manifest, scope) : objects;
  const isPart = record ? partOf(manifest) : (): boolean => false;
  const keepsDataInDoubt =
    deletionPolicy === 'delete' && mayBeCrdDeletion === true && hasData(manifest, watch, inventory);
  const keepsData = deletionPolicy === 'keep-data' || keepsDataInDoubt;

  const kept = observation.retained.filter((ref) => !isPart(ref));
  for (const { ref, object, hook } of objects) {
    // Status may not name yet what the last upgrade has retained.
    const isDropped = record && !hook && !isPart(ref) && (isProtected(ref, watch) || hasAddedPolicy(object.metadata));
    const isProtectedKind = isOneOf(ref, [...ALWAYS_PROTECTED, ...watch.protectedKinds]);
    if (isDropped || (isProtectedKind && (keepsData || isKept(object.metadata)))) kept.push(ref);
    // Without the right to see its claims, a custom object is assumed to have some.
    else if (keepsData && isCustom(ref) && (await ownsClaims(object, scope.client).catch(ignoring(403))) !== false)
      kept.push(ref);
  }
  for (const { object } of manifest)
    if (keepsData || !deletesClaims(object, 'whenDeleted')) kept.push(...(await claimRefsOf(object, scope.client)));

  const isOwn = among(inventory);
  const named = await existingClaims(
    manifest.flatMap(namedClaimsOf).filter((ref) => !isOwn(ref)),
    scope.client,
  );
  const backups = lastBackupClaimsOf(observation).filter(among(objects.map(({ ref }) => ref)));
  const data = [
    ...named,
    ...kept.filter((ref) => isCustom(ref) || isData(ref, { ...watch, dataProtection: 'keep' })),
    ...backups.filter(among(manifest.flatMap(namedClaimsOf))),
  ];
  kept.push(...backups);
  const dataStays = data.length > 0 || backups.length > 0;
  const secretsStay = deletionPolicy === 'keep-data' || (dataStays && watch.dataProtection !== 'off');
  if (secretsStay) kept.push(...objects.map(({ ref }) => ref).filter(isSecret));
  if (secretsStay || dataStays)
    kept.push(...(await findGenerated({ context, observation }, inventory)).map(({ entry }) => entry));
  return { keepsData, keepsDataInDoubt, retained: uniqueRefs(kept), data: uniqueRefs(data) };
}

/** The claims that an operation before the deletion may have written its backup to. */
function lastBackupClaimsOf({ runs, resource, release, watch }: Observation): ObjectRef[] {
  if (!runs || watch.dataProtection === 'off') return [];
  return runs.all
    .filter(({ trigger, resourceUid }) => trigger === 'before delete' && resourceUid === resource.metadata.uid)
    .flatMap(({ writtenClaims = [] }) => writtenClaims.map((name) => claimRefOf({ ...release, name })));
}

/** The Secret with the generated values, if the release has ever run. Otherwise it may be that of data from before. */
export async function findGenerated(
  { context, observation }: ActionInput,
  inventory: ObjectRef[],
): Promise<LiveEntry[]> {
  const hasRun = observation.history.length > 0 || inventory.length > 0;
  if (observation.watch.generatedValues.length === 0 || !hasRun) return [];
  return findLive([generatedSecretOf(context.release)], releaseScopeOf(context));
}

/** Says what has stayed, why if that is not the deletion policy, and how to delete it. */
export function keptDataEvents({ release }: Observation, { keepsDataInDoubt, retained }: KeptData): ResourceEvent[] {
  const local = retained.filter(({ namespace = release.namespace }) => namespace === release.namespace);
  if (local.length === 0) return [];
  const names = local.slice(0, MAX_OBJECTS_IN_COMMAND).map(({ apiVersion, kind, name }) => {
    return `${watchId({ kind, group: groupOf(apiVersion) }).toLowerCase()}/${name}`;
  });
  const cause = keepsDataInDoubt
    ? 'The operator may not get customresourcedefinitions, so it cannot rule out that the CRD is being deleted. '
    : '';
  const more =
    local.length > names.length
      ? `, and ${local.length - names.length} more that have the annotation ${KEPT_FOR_ANNOTATION}`
      : '';
  const message = `${cause}The data stays with its Secrets, and a new resource of this kind and name takes both back. To delete them${more}: kubectl delete --namespace ${release.namespace} ${names.join(' ')}`;
  return [{ type: 'Normal', reason: 'DataKept', message }];
}
