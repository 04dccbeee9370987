// What an upgrade changes, in words that everyone who may read the resource may see.
import type { LastChange } from '../api/status.ts';
import { digestOf, stringifyJson, toPointer, valueAt, type Json } from '../formats/json.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { MASK, type Mask } from '../redact/mask.ts';
import { hasSensitiveKey } from '../redact/secret-texts.ts';
import { changedValues } from '../values/changes.ts';
import { hasOtherPatches, type Payload } from './desired.ts';
import { maskedPaths, secretPathsOf, type SecretScope } from './mask.ts';
import type { Observation } from './observation.ts';

const MAX_CHANGES_SHOWN = 20;
const MAX_VALUE_LENGTH = 120;

/** The revision that an upgrade starts from. Its record may be too large to read. */
interface Earlier {
  revision: Revision;
  record?: ReleaseRecord;
}

/** `(chart)` if the chart's files differ from those of the earlier revision, `(patches)` likewise, and then the values. */
export function changesOf(
  { revision, record }: Earlier,
  { desired, live }: Observation,
  scope: SecretScope,
): LastChange['changes'] {
  const payload = desired.payload as Payload;
  const { inputs } = revision;
  const isNewChart = inputs && inputs.chart !== desired.inputs?.chart;
  const chart = isNewChart ? [{ path: '(chart)', before: inputs.chartVersion, after: payload.chart.version }] : [];
  if (inputs?.values === desired.inputs?.values) return chart;
  const config = record && (record.config ?? {});
  const patches = config && hasOtherPatches(revision, config, payload) ? [{ path: '(patches)' }] : [];

  const secretPaths = secretPathsOf(payload.values, scope);
  // The spec of the earlier revision is gone, so only this tells that its secrets were nowhere else.
  const hasSameSecretPaths = revision.secretPaths === digestOf(secretPaths);
  const values = changedValues(config ?? {}, payload.values)
    .slice(0, MAX_CHANGES_SHOWN)
    .map(({ path, before, after }) => {
      const pointer = `${toPointer(path)}/`;
      const isSecret = secretPaths.some((each) => `${each}/`.startsWith(pointer) || pointer.startsWith(`${each}/`));
      const shown = (value: Json | undefined, root: unknown): string | undefined => {
        if (value === undefined) return undefined;
        // In a list of environment variables, the name stands beside the value.
        const name = valueAt(root, [...path.slice(0, -1), 'name']);
        const keys = typeof name === 'string' ? [...path, name] : path;
        if (isSecret || (typeof value !== 'boolean' && hasSensitiveKey(keys, value))) return MASK;
        // A text that was cut could hold a part of a secret, which no mask would find.
        const text = stringifyJson(value);
        return text.length > MAX_VALUE_LENGTH ? `(${text.length} characters)` : text;
      };
      const old = shown(before, config);
      const [shownPath = MASK] = maskedPaths([path], scope);
      return {
        path: shownPath,
        before: old && (live && hasSameSecretPaths ? live.deployed.mask(old) : MASK),
        after: shown(after, payload.values),
      };
    });
  return [...chart, ...patches, ...new Map(values.map((each) => [each.path, each])).values()].slice(
    0,
    MAX_CHANGES_SHOWN,
  );
}

/** The field manager that has last written the spec, if that was after the earlier revision and has changed the values. */
export function specManagerOf({ resource, desired }: Observation, { inputs, createdAt }: Revision): string | undefined {
  const [{ manager, time = '' } = {}] = resource.metadata.managedFields ?? [];
  return inputs?.spec !== desired.inputs?.spec && Date.parse(time) >= createdAt ? manager : undefined;
}

/** Which values end up in a Secret is known only once the new revision has been rendered. */
export function maskedChange(change: LastChange, mask: Mask): LastChange {
  const changes = change.changes.map(({ path, before, after }) => ({
    path,
    before: before && mask(before),
    after: after && mask(after),
  }));
  return { ...change, changes };
}
