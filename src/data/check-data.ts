import { KEPT_FROM_ANNOTATION } from '../api/labels.ts';
import type { ObjectRef } from '../api/status.ts';
import { conflictOf } from '../guard/guard.ts';
import type { History } from '../helm/history.ts';
import { ignoring } from '../kube/api-error.ts';
import { isCustom, pathOf, VOLUME_CLAIMS, type KubeObject } from '../kube/object.ts';
import { claimNamesOf, hasVolumeOrSource, isClaim } from '../objects/claim-templates.ts';
import { findLive } from '../objects/live.ts';
import { among, type ManifestObject } from '../objects/manifest.ts';
import { claimRefOf, claimsOf } from '../objects/owned-claims.ts';
import { kindOf } from '../objects/owner-references.ts';
import { keptFor } from '../objects/resource-policy.ts';
import { isSecret } from '../redact/secret-data.ts';
import { isData, isProtected } from '../watches/kinds.ts';
import { generatedSecretOf } from './generate-values.ts';
import { namedClaimsOf } from './mounts.ts';
import type { Effect, PlanContext } from './plan/effect.ts';
import { planPasswords } from './plan/passwords.ts';
import { planRemovals, planUpdates, type Revisions } from './plan/plan.ts';
import { claimRefsOf, hasData, partOf } from './retained.ts';

/** What a change is checked with. */
export interface DataCheck extends PlanContext {
  /** What earlier changes have retained. Going back to it needs the passwords too. */
  retained: ObjectRef[];
  history: History;
  /** An install rebuilds a lost record if there are objects before it. Those are then live objects, and no manifest. */
  isInstall: boolean;
  /** Whether to send the changed objects to the API server as a dry run. */
  withDryRun: boolean;
  /** Undefined for a rollback, which is not rendered. */
  renderAgain?: () => Promise<KubeObject[]>;
}

/** All that going from one revision to the next does to data. It changes nothing. */
export async function planChange(revisions: Revisions, check: DataCheck): Promise<Effect[]> {
  const { watch, retained, renderAgain } = check;
  const { before, after, hooks } = revisions;
  const holdsData = hasData([...before, ...after, ...hooks], watch, retained);
  if (holdsData || watch.generatedValues.length > 0) await refuseOthersData(revisions, check);
  const plan = [
    ...(await planRemovals(revisions, check)),
    ...(holdsData && before.length === 0 && check.isInstall ? await planKeptClaims([...after, ...hooks], check) : []),
    ...(check.withDryRun ? await planUpdates({ ...revisions, before: check.isInstall ? [] : before }, check) : []),
  ];
  if (!holdsData || !renderAgain || plan.some(({ type }) => type === 'refuse')) return plan;
  const redrawn = await planPasswords(revisions, check, renderAgain);
  const isAtStake =
    redrawn.length > 0 && (hasData(before, watch) || (await hasWrittenData([...after, ...hooks], check)));
  return isAtStake ? [...plan, ...redrawn] : plan;
}

/** A resource that is created again may give its claims other names than the deleted one, and so start without its data. */
async function planKeptClaims(objects: ManifestObject[], { scope }: DataCheck): Promise<Effect[]> {
  const { namespace, name } = scope.release;
  // An operator that may not list claims could not mark them either.
  const claims = await scope.client
    .list(pathOf(VOLUME_CLAIMS, { namespace }), { metadataOnly: true })
    .catch(ignoring(403));
  const live = claims?.map(({ metadata }) => metadata).filter(({ deletionTimestamp }) => !deletionTimestamp) ?? [];
  const [isPart, isNamed] = [partOf(objects), among(objects.flatMap(namedClaimsOf))];
  const kept = live.filter(
    (each) => keptFor(each) === kindOf(scope.owner) && each.annotations?.[KEPT_FROM_ANNOTATION] === name,
  );
  // Claims that an approved change has retained stay unused. That is harmless as long as the release gets no new one.
  const wanted = [
    ...objects.map(({ ref }) => ref).filter(isClaim),
    ...objects.flatMap(({ ref, object }) => claimNamesOf(object).map((claim) => claimRefOf({ ...ref, name: claim }))),
  ];
  if (wanted.every(among(live.map(claimRefOf)))) return [];
  return kept
    .map(claimRefOf)
    .filter((ref) => !isPart(ref) && !isNamed(ref))
    .map((ref) => ({ type: 'unmount', ref }));
}

/** Whether any of the data that is new to a release exists already, so that it may depend on a password. */
async function hasWrittenData(objects: ManifestObject[], { watch, scope, retained }: DataCheck): Promise<boolean> {
  const refs = [...objects.flatMap((each) => [each.ref, ...namedClaimsOf(each)]), ...retained];
  for (const { object } of objects) refs.push(...(await claimRefsOf(object, scope.client)));
  const data = refs.filter((ref) => isData(ref, watch));
  const found = await findLive(data, scope).catch(ignoring(403));
  return found?.some(({ entry, live }) => !isClaim(entry) || hasVolumeOrSource(live)) ?? true;
}

/** Helm knows releases only by name, so it would let a resource of another kind take over what a deleted one has left. */
async function refuseOthersData({ before, after }: Revisions, { watch, scope }: DataCheck): Promise<void> {
  const isKnown = among(before.map(({ ref }) => ref));
  const added = after.filter(({ ref }) => !isKnown(ref));
  const refs = added.map(({ ref }) => ref).filter((ref) => isProtected(ref, watch) || isSecret(ref) || isCustom(ref));
  const generated = watch.generatedValues.length > 0 && before.length === 0 ? [generatedSecretOf(scope.release)] : [];
  const found = await findLive([...refs, ...generated], scope);
  for (const { object } of added) {
    // An operator that may not read these claims could not mark them either. The Secrets beside them are marked.
    for (const live of (await claimsOf(object, scope.client).catch(ignoring(403))) ?? [])
      found.push({ entry: claimRefOf(live.metadata), live });
  }
  for (const { entry: ref, live } of found) {
    const conflict = keptFor(live.metadata) && conflictOf(scope, { ref, live });
    if (conflict) throw conflict;
  }
}
