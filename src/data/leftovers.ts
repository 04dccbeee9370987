import type { InventoryEntry, ObjectRef } from '../api/status.ts';
import { releaseScopeOf, writerOf, type ActionInput } from '../context/action-input.ts';
import { canonicalJson } from '../formats/json.ts';
import { isMadeBy } from '../guard/writer.ts';
import { hasSucceeded } from '../helm/history.ts';
import type { Revision } from '../helm/revision.ts';
import { untilDone } from '../kube/until.ts';
import { isClaim } from '../objects/claim-templates.ts';
import { healthProblemOf, UNFINISHED } from '../objects/health.ts';
import { findLive, type LiveEntry } from '../objects/live.ts';
import {
  hookEventsOf,
  loadHooks,
  loadManifest,
  runsOnce,
  uniqueRefs,
  withRefs,
  type ManifestObject,
} from '../objects/manifest.ts';
import { belongsTo } from '../objects/owner-references.ts';
import { isKept } from '../objects/resource-policy.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { ActionResult } from '../release/action.ts';
import { isProtected } from '../watches/kinds.ts';
import { findUnused, hasData, markRetained, partOf, retainedEvents } from './retained.ts';

/**
 * Deals with the objects and hooks that earlier revisions had and the deployed one lacks. Those that hold data are retained,
 * and the others are deleted. Helm deletes only those of the revision that it started from, and ignores an error in that.
 */
export async function handleLeftovers(input: ActionInput, { earlier }: { earlier: Revision[] }): Promise<ActionResult> {
  const { context, observation } = input;
  const { watch, history } = observation;
  const scope = releaseScopeOf(context);
  const latest = history.at(-1) as Revision;
  const record = await context.services.records.readIfPossible(latest);
  // Without the record, every object would look dropped.
  if (!record) return { deployed: { leftoversAreHandled: true } };
  const [after, hooks] = [await loadManifest(record.manifest, scope), await withRefs(await loadHooks(record), scope)];
  const isPart = partOf([...after, ...hooks]);
  const texts = [record.manifest ?? '', ...(record.hooks ?? []).map(({ manifest }) => manifest)];
  // An install that rebuilds lost records deletes nothing, and only status tells what the release had before it.
  const manifests = earlier.some(hasSucceeded) ? [] : [await findObjectsInStatus(input)];
  const oldHooks: ManifestObject[] = [];
  for (const revision of earlier) {
    const old = await context.services.records.readIfPossible(revision);
    manifests.push(await loadManifest(old?.manifest, scope));
    // The hooks of a failed upgrade have the logs that explain its rollback.
    if (old && latest.origin !== 'rollback') oldHooks.push(...(await withRefs(await loadHooks(old), scope)));
  }

  let found: ObjectRef[] = [];
  for (const before of manifests)
    found = uniqueRefs([...found, ...(await findUnused({ before, after, hooks }, watch, scope)).retained]);
  const dropped: InventoryEntry[] = [
    ...oldHooks
      .filter((hook) => !isPart(hook.ref) && isObsolete(hook, texts))
      .map(({ ref }) => ({ ...ref, hook: true as const })),
    ...manifests.flat().flatMap(({ ref }) => (isPart(ref) ? [] : ref)),
  ];
  const writer = writerOf(input, 'clean-up', { retained: [...observation.retained, ...found] });
  // The hook of an interrupted upgrade may be in the middle of a migration.
  const isAtWork = ({ entry, live }: LiveEntry): boolean => entry.hook === true && healthProblemOf(live) === UNFINISHED;
  await writer.deleteAll((await findLive(dropped, scope)).filter((each) => !isAtWork(each)));
  await markRetained(input, found);

  const retained = uniqueRefs([...observation.retained.filter((ref) => !isPart(ref)), ...found]);
  return {
    retained,
    events: retainedEvents(found),
    deployed: { leftoversAreHandled: true },
    // Pruning may delete the earlier records next, and then nothing else would name these objects after a crash.
    writeStatusNow: canonicalJson(retained) !== canonicalJson(observation.retained),
  };
}

/**
 * A chart may render a hook only at the install, or only while `lookup` does not find it, in order to create it once. So a
 * hook that is no longer rendered stays if the release still names it, or if it could not be made again.
 */
function isObsolete({ ref, object }: ManifestObject, documents: string[]): boolean {
  if (runsOnce(ref)) return true;
  const isRenewed = hookEventsOf(object.metadata).some((event) => event.endsWith('-upgrade'));
  return isRenewed && !isSecret(ref) && !isClaim(ref) && !documents.some((text) => text.includes(ref.name));
}

/**
 * Deletes the objects of a failed first install. Data stays, with the Secrets that may hold its passwords: it may have been
 * restored from a backup a moment ago.
 */
export async function deleteAllButData(input: ActionInput, objects: LiveEntry[]): Promise<ActionResult> {
  const { watch, retained: earlier } = input.observation;
  const refs = objects.map(({ entry }) => entry);
  const keepsSecrets = hasData(
    objects.map(({ live }) => ({ object: live })),
    watch,
  );
  const scope = releaseScopeOf(input.context);
  const stays = ({ entry, live }: LiveEntry): boolean =>
    (isProtected(entry, watch) || (keepsSecrets && isSecret(entry))) && belongsTo(live.metadata, scope.release);
  const kept = objects.filter(stays).map(({ entry }) => entry);
  const retained = uniqueRefs([...earlier, ...kept]);
  const writer = writerOf(input, 'clean-up', { retained });
  await untilDone(async () => writer.deleteAll(await findLive(refs, scope)));
  return { retained, events: retainedEvents(kept) };
}

/** The objects of an earlier install that status shows, if they still exist. They outlive the release's records. */
export async function findObjectsInStatus({
  context,
  observation: { status },
}: ActionInput): Promise<ManifestObject[]> {
  if (!status.deployedRelease) return [];
  const scope = releaseScopeOf(context);
  const found = await findLive(status.inventory?.filter(({ hook }) => !hook) ?? [], scope);
  const own = found.filter((each) => isMadeBy(scope, each) && !isKept(each.live.metadata));
  return own.map(({ entry, live }) => ({ ref: entry, object: live }));
}
