import type { ObjectRef } from '../../api/status.ts';
import { lastGoodOf } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { identityOf, loadManifest, type ManifestObject } from '../../objects/manifest.ts';
import { findLive } from '../../objects/removal.ts';
import { claimsOf } from '../../objects/stateful-sets.ts';
import { isSecret, secretDataIn } from '../../redact/secret-data.ts';
import type { ActionResult } from '../../release/action.ts';
import { renderOptionsOf, type Payload } from '../../release/desired.ts';
import { Refusal } from '../../release/helm-errors.ts';
import { drawValue, generatedSecretNameOf, givenTextAt, placeholderFor } from '../../values/generated.ts';
import { isOneOf } from '../../watches/kinds.ts';
import type { GeneratedValue } from '../../watches/watch.ts';
import { capabilitiesOf } from './crds.ts';
import { diagnose, failureResult } from './diagnose.ts';
import { storeGeneratedValues } from './generated-secret.ts';
import { withRenderLimits } from './render-limits.ts';
import { releaseScopeOf, type Step } from './step.ts';

/** What tells whether a release already has a password. */
interface Evidence {
  /** The last good revision. */
  record?: ReleaseRecord;
  /** The chart as rendered with a placeholder for each missing value, as text and as objects. */
  text: string;
  rendered: ManifestObject[];
}

/** One key of one Secret in a manifest. */
interface SecretKey {
  id: string;
  ref: ObjectRef;
  key: string;
  value: string;
}

/** Stores each missing value: the one that the release already has, or a new password if it has none. */
export async function generateValues(step: Step): Promise<ActionResult> {
  const { context, observation } = step;
  const entries = observation.own?.notGenerated ?? [];
  const name = generatedSecretNameOf(context.release.name);
  const texts: Record<string, string> = {};
  try {
    const evidence = await gatherEvidence(step);
    for (const entry of entries)
      texts[entry.path.join('.')] = (await existingValueOf(step, entry, evidence)) ?? drawValue(entry);
    await storeGeneratedValues(step, texts);
  } catch (error) {
    return failureResult(await diagnose(step, error, observation.live ? 'UpgradeError' : 'InstallError'));
  }
  const message = `Stored ${Object.keys(texts).join(', ')} in Secret ${name}`;
  return { events: [{ type: 'Normal', reason: 'ValuesGenerated', message }] };
}

async function gatherEvidence(step: Step): Promise<Evidence> {
  const { services, watchContext } = step.context;
  const payload = step.observation.desired.payload as Payload;
  const good = lastGoodOf(step.observation.history);
  const input = { ...(await capabilitiesOf(services)), ...renderOptionsOf(payload) };
  // Without `lookup`, a chart that would reuse its Secret shows where it puts the value that it is given.
  const text = await watchContext.useChart(payload.chart, () =>
    withRenderLimits(step, (invocation) => services.helm.template({ ...invocation, ...input })),
  );
  const record = good && (await services.records.read(good));
  return { record, text, rendered: await loadManifest(text, releaseScopeOf(step.context)) };
}

/** Undefined if the release has no value at that path yet. Throws a `Refusal` if it has one that cannot be found. */
async function existingValueOf(step: Step, entry: GeneratedValue, evidence: Evidence): Promise<string | undefined> {
  const { path } = entry;
  const { record, text, rendered } = evidence;
  const scope = releaseScopeOf(step.context);
  const given = givenTextAt(record?.config, path);
  if (given !== undefined) return given;

  const placeholder = placeholderFor(entry);
  const [before, after] = [secretKeysIn(await loadManifest(record?.manifest, scope)), secretKeysIn(rendered)];
  const places = after.filter(({ value }) => value === placeholder);
  const [storedValues, staying] = [
    new Map(before.map(({ id, value }) => [id, value])),
    new Set(after.map(({ id }) => id)),
  ];
  // The change that waits may rename the Secret. The password is then under the same key of one that it drops.
  const dropped = before.filter(({ id }) => !staying.has(id));
  const renamed = dropped.filter(({ key }) => places.some((place) => place.key === key));
  for (const { id, ref, key } of [...places, ...(renamed.length === 1 ? renamed : [])]) {
    const [found] = await findLive([ref], scope);
    const value = found ? secretDataIn(found.live)[key] : storedValues.get(id);
    if (value) return value;
  }
  const byDefault = givenTextAt(record?.chart.values, path);
  if (byDefault !== undefined) return byDefault;

  // A running release that gains a key and loses none is only now starting to use the value, as when a chart's feature
  // is switched on.
  const isAdded = places.length > 0 && dropped.length === 0;
  const isUnused = !text.includes(placeholder) && !after.some(({ value }) => value.includes(placeholder));
  const isNew = record ? isAdded || isUnused : !(await hasData(step, rendered));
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
async function hasData({ context, observation }: Step, rendered: ManifestObject[]): Promise<boolean> {
  if (observation.status.deployedRelease) return true;
  const scope = releaseScopeOf(context);
  const kinds = ['PersistentVolumeClaim', ...observation.watch.protectedKinds];
  for (const { ref, object } of rendered) {
    const found = isOneOf(ref, kinds) ? await findLive([ref], scope) : await claimsOf(object, scope.client);
    if (found.length > 0) return true;
  }
  return false;
}
