import { createHash } from 'node:crypto';
import { leavesOf, type Json, type JsonObject } from '../../formats/json.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import type { Revision } from '../../helm/revision.ts';
import { hooksIn, objectsIn } from '../../objects/manifest.ts';
import { secretTextsIn } from '../../objects/secret-data.ts';
import { sensitiveTexts, suspects } from '../../values/mask.ts';
import { namesSources } from '../names-sources.ts';
import type { Situation } from './situation.ts';
import { ownValuesOf } from './values.ts';

/** The texts that a source would bring to the release, and those under a key such as `password`. */
export function comingSecrets({ own, observation }: Situation): string[] {
  return [...(own?.resolved ?? []), ...sensitiveTexts(observation.desired.material?.values ?? {})].flatMap(formsOf);
}

/** The same for a stored revision, whose sources may have changed since. */
export async function storedSecrets(
  revision: Revision,
  record: ReleaseRecord,
  situation: Situation,
): Promise<string[]> {
  const config = record.config ?? {};
  return [...(await resolvedIn(config, revision, situation)), ...sensitiveTexts(config)].flatMap(formsOf);
}

/** The contents of a revision's Secrets, which a chart may repeat elsewhere. A word from an object's name is no secret. */
export function renderedSecrets(record: ReleaseRecord): string[] {
  const objects = [...objectsIn(record.manifest), ...hooksIn(record)];
  const names = [record.chart.metadata.name, ...objects.map(({ metadata }) => metadata.name)].join(' ');
  return suspects(secretTextsIn(objects))
    .filter((text) => !names.includes(text))
    .flatMap((text) => [text, checksumOf(text)]);
}

async function resolvedIn(config: JsonObject, revision: Revision, situation: Situation): Promise<string[]> {
  const { candidate, fleet } = situation;
  const resource = candidate.live ?? candidate.resource;
  const { secretRefs, allowValuesFrom } = fleet.watch;
  // The watch at hand may be an edit that has dropped its references, so the resource is asked as well.
  if (secretRefs.length === 0 && !allowValuesFrom && !namesSources(resource)) return [];
  const own = await ownValuesOf(resource, situation);
  if ('digest' in own && own.digest === revision.inputs?.spec) return own.resolved;
  const open = new Set(scalarsIn([(resource.spec ?? {}) as Json, fleet.values.under, fleet.values.over]));
  return scalarsIn(config).filter((text) => !open.has(text));
}

function scalarsIn(values: Json): string[] {
  return [...leavesOf(values)].flatMap(([, leaf]) =>
    typeof leaf === 'string' || typeof leaf === 'number' || typeof leaf === 'bigint' ? String(leaf) : [],
  );
}

/** With its lines, which a chart may indent and then encode, and for a long number the way that Go prints a float. */
function formsOf(secret: string): string[] {
  const float = /^-?\d{7,}(\.\d+)?$/.test(secret)
    ? [
        Number(secret)
          .toExponential()
          .replace(/\+(\d)$/, '+0$1'),
      ]
    : [];
  return [secret, checksumOf(secret), ...float, ...suspects(secret.split('\n').map((line) => line.trim()))];
}

/** Charts put this on pods to restart them, and it would confirm a guess at the secret. */
function checksumOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}
