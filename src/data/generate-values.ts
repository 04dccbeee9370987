import { Refusal } from '../api/reasons.ts';
import type { ObjectRef } from '../api/status.ts';
import type { Chart } from '../charts/chart.ts';
import { releaseScopeOf, writerOf, type ActionInput } from '../context/action-input.ts';
import { diagnose, failureResult } from '../context/diagnose.ts';
import { Renderer } from '../context/renderer.ts';
import { valueAt, valuesWith } from '../formats/json.ts';
import { HelmError } from '../helm/errors.ts';
import { lastGoodOf } from '../helm/history.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import { pathOf, SECRETS } from '../kube/object.ts';
import { findLive } from '../objects/live.ts';
import { identityOf, loadManifest, type ManifestObject } from '../objects/manifest.ts';
import { claimsOf } from '../objects/owned-claims.ts';
import { isSecret, secretDataIn } from '../redact/secret-data.ts';
import type { ActionResult } from '../release/action.ts';
import type { Payload } from '../release/desired.ts';
import { drawValue, generatedSecretNameOf, givenTextAt, placeholderFor } from '../values/generated.ts';
import { merge, mergeAll } from '../values/layers.ts';
import { isOneOf } from '../watches/kinds.ts';
import { moveValues } from '../watches/moves.ts';
import type { GeneratedValue } from '../watches/watch.ts';

/** What tells whether a release already has a password. */
interface Evidence {
  /** The last good revision. */
  record?: ReleaseRecord;
  /** The chart as rendered with a placeholder for each missing value, as text and as objects. */
  text: string;
  rendered: ManifestObject[];
  /** The same for the deployed chart, if that is another one. It may keep a value under another key. */
  renderedBefore: ManifestObject[];
}

/** One key of one Secret in a manifest. */
interface SecretKey {
  id: string;
  ref: ObjectRef;
  key: string;
  value: string;
}

/** Stores each missing value: the one that the release already has, or a new password if it has none. */
export async function generateValues(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  const entries = observation.own?.notGenerated ?? [];
  const name = generatedSecretNameOf(context.release.name);
  const texts: Record<string, string> = {};
  try {
    const evidence = await gatherEvidence(input, entries);
    for (const entry of entries)
      texts[entry.path.join('.')] = (await existingValueOf(input, entry, evidence)) ?? drawValue(entry);
    await storeGeneratedValues(input, texts);
  } catch (error) {
    return failureResult(await diagnose(input, error, observation.live ? 'UpgradeError' : 'InstallError'));
  }
  const message = `Stored ${Object.keys(texts).join(', ')} in Secret ${name}`;
  return { events: [{ type: 'Normal', reason: 'ValuesGenerated', message }] };
}

/**
 * Until a release is taken over, its owner may still change a password that has been stored. This stores the present
 * ones, and resolves with whether any was another.
 */
export async function refreshGeneratedValues(input: ActionInput): Promise<boolean> {
  const { own, desired } = input.observation;
  const entries = own?.generated ?? [];
  if (entries.length === 0) return false;
  const evidence = await gatherEvidence(input, entries);
  const texts: Record<string, string> = {};
  for (const entry of entries) {
    const { path, names = [path] } = entry;
    const present = await existingValueOf(input, entry, evidence).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
    });
    if (present && !names.some((name) => givenTextAt(desired.payload?.values, name) === present))
      for (const name of names) texts[name.join('.')] = present;
  }
  const isStale = Object.keys(texts).length > 0;
  if (isStale) await storeGeneratedValues(input, texts, { overwrite: true });
  return isStale;
}

async function gatherEvidence(input: ActionInput, entries: GeneratedValue[]): Promise<Evidence> {
  const { desired, history } = input.observation;
  const { chart, postRender, watchValues, ...payload } = desired.payload as Payload;
  const moves = watchValues.rules?.moves ?? [];
  const placeholders = entries.map((entry) => valuesWith(entry.path, placeholderFor(entry)));
  const values = mergeAll([
    payload.values,
    ...[mergeAll(placeholders), watchValues.over].map((layer) => moveValues(layer, moves, chart.version)),
  ]);
  const [renderer, scope, good] = [Renderer.of(input), releaseScopeOf(input.context), lastGoodOf(history)];
  // Without `lookup`, a chart that would reuse its Secret shows where it puts the value that it is given.
  const text = await renderer.template(chart, { values, postRender });
  const record = good && (await input.context.services.records.read(good));
  const deployed = good?.inputs?.chart === chart.digest ? undefined : await renderer.deployedChart();
  const renderBefore = (old: Chart): Promise<string | undefined> =>
    renderer
      .template(old, { values: merge(record?.config ?? {}, moveValues(mergeAll(placeholders), moves, old.version)) })
      .catch((error: unknown) => (error instanceof HelmError ? undefined : Promise.reject(error as Error)));
  const before = deployed && (await renderBefore(deployed));
  return { record, text, rendered: await loadManifest(text, scope), renderedBefore: await loadManifest(before, scope) };
}

/** Undefined if the release has no value at that path yet. Throws a `Refusal` if it has one that cannot be found. */
async function existingValueOf(
  input: ActionInput,
  entry: GeneratedValue,
  evidence: Evidence,
): Promise<string | undefined> {
  const { path, names = [path] } = entry;
  const { record, text, rendered, renderedBefore } = evidence;
  const textIn = (values: unknown): string | undefined => names.map((name) => givenTextAt(values, name)).find(Boolean);
  const scope = releaseScopeOf(input.context);
  const given = textIn(record?.config);
  if (given !== undefined) return given;

  const placeholder = placeholderFor(entry);
  const [before, after] = [secretKeysIn(await loadManifest(record?.manifest, scope)), secretKeysIn(rendered)];
  const places = after.filter(({ value }) => value === placeholder);
  const earlierPlaces = secretKeysIn(renderedBefore).filter(({ value }) => value === placeholder);
  const [storedValues, staying] = [
    new Map(before.map(({ id, value }) => [id, value])),
    new Set(after.map(({ id }) => id)),
  ];
  // The change that waits may rename the Secret. The password is then under the same key of one that it drops.
  const dropped = before.filter(({ id }) => !staying.has(id));
  const renamed = dropped.filter(({ key }) => places.some((place) => place.key === key));
  for (const { id, ref, key } of [...earlierPlaces, ...places, ...(renamed.length === 1 ? renamed : [])]) {
    const [found] = await findLive([ref], scope);
    const value = found ? secretDataIn(found.live)[key] : storedValues.get(id);
    if (value) return value;
  }
  const byDefault = textIn(record?.chart.values);
  if (byDefault !== undefined) return byDefault;

  // A running release that gains a key and loses none is only now starting to use the value, as when a chart's feature
  // is switched on.
  const isAdded = places.length > 0 && dropped.length === 0;
  const isUnused = !text.includes(placeholder) && !after.some(({ value }) => value.includes(placeholder));
  const isNew = record ? isAdded || isUnused : !(await hasRunBefore(input, rendered));
  if (isNew) return undefined;
  const [key, name] = [path.join('.'), generatedSecretNameOf(scope.release.name)];
  throw new Refusal(
    `The release or its data already exists, and its value for ${key} cannot be found. A new one could lock you out. Put the present value into the spec, or into the key ${key} of a Secret named ${name}. If the release has never used this value, any new one will do`,
    'GeneratedValueUnknown',
  );
}

function secretKeysIn(manifest: ManifestObject[]): SecretKey[] {
  return manifest
    .filter(({ object }) => isSecret(object))
    .flatMap(({ ref, object }) =>
      Object.entries(secretDataIn(object)).map(([key, value]) => ({
        id: `${identityOf(ref)} ${key}`,
        ref,
        key,
        value,
      })),
    );
}

/** Whether the release ran before its records were lost, or would start on volumes that exist. */
async function hasRunBefore({ context, observation }: ActionInput, rendered: ManifestObject[]): Promise<boolean> {
  if (observation.status.deployedRelease) return true;
  const scope = releaseScopeOf(context);
  const kinds = ['PersistentVolumeClaim', ...observation.watch.protectedKinds];
  for (const { ref, object } of rendered) {
    const found = isOneOf(ref, kinds) ? await findLive([ref], scope) : await claimsOf(object, scope.client);
    if (found.length > 0) return true;
  }
  return false;
}

/** The Secret that holds a release's generated values. It has no owner, because it must stay for as long as the data does. */
export function generatedSecretOf({ namespace, name }: ReleaseId): ObjectRef {
  return { apiVersion: SECRETS.apiVersion, kind: SECRETS.kind, namespace, name: generatedSecretNameOf(name) };
}

async function storeGeneratedValues(
  input: ActionInput,
  texts: Record<string, string>,
  { overwrite = false } = {},
): Promise<void> {
  const { actor, release } = input.context;
  const [ref, writer] = [generatedSecretOf(release), writerOf(input, 'repair')];
  const live = await actor.client.get(pathOf(SECRETS, ref));
  const stringData = Object.fromEntries(
    Object.entries(texts).filter(([key]) => overwrite || valueAt(live, ['data', key]) === undefined),
  );
  const metadata = { name: ref.name, resourceVersion: live?.metadata.resourceVersion };
  const body = { apiVersion: ref.apiVersion, kind: ref.kind, metadata, stringData };
  await (live ? writer.patch(ref, body, { live }) : writer.create(ref, body));
}
