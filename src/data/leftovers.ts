import type { ObjectRef } from '../api/status.ts';
import { releaseScopeOf, writerOf, type ActionInput } from '../context/action-input.ts';
import { canonicalJson } from '../formats/json.ts';
import { isMadeBy } from '../guard/writer.ts';
import { hasSucceeded } from '../helm/history.ts';
import type { Revision } from '../helm/revision.ts';
import { untilDone } from '../kube/until.ts';
import { findLive, type LiveEntry } from '../objects/live.ts';
import { loadHooks, loadManifest, uniqueRefs, withRefs, type ManifestObject } from '../objects/manifest.ts';
import { belongsTo } from '../objects/owner-references.ts';
import { isKept } from '../objects/resource-policy.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { ActionResult } from '../release/action.ts';
import { isProtected } from '../watches/kinds.ts';
import { findUnused, hasData, markRetained, partOf, retainedEvents } from './retained.ts';

/**
 * Deals with the objects that earlier revisions had and the deployed one lacks. Those that hold data are retained. Of the
 * others, helm has deleted those of the revision that it started from, but not those that only a failed revision made.
 */
export async function handleLeftovers(input: ActionInput, { earlier }: { earlier: Revision[] }): Promise<ActionResult> {
  const { context, observation } = input;
  const { watch, history } = observation;
  const scope = releaseScopeOf(context);
  const record = await context.services.records.readIfPossible(history.at(-1) as Revision);
  const [after, hooks] = [
    await loadManifest(record?.manifest, scope),
    await withRefs(record ? await loadHooks(record) : [], scope),
  ];
  const isPart = partOf([...after, ...hooks]);

  let found: ObjectRef[] = [];
  // An install that rebuilds lost records deletes nothing, and only status tells what the release had before it.
  const isRebuild = record !== undefined && !earlier.some(hasSucceeded);
  for (const revision of [...(isRebuild ? [undefined] : []), ...earlier]) {
    const before = revision
      ? await loadManifest((await context.services.records.readIfPossible(revision))?.manifest, scope)
      : await findObjectsInStatus(input);
    found = uniqueRefs([...found, ...(await findUnused({ before, after, hooks }, watch, scope)).retained]);
    if (revision && hasSucceeded(revision)) continue;
    const leftovers = await findLive(
      before.map(({ ref }) => ref).filter((ref) => !isPart(ref)),
      scope,
    );
    await writerOf(input, 'clean-up', { retained: [...observation.retained, ...found] }).deleteAll(leftovers);
  }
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
