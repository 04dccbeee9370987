import type { ObjectRef } from '../api/status.ts';
import { valueAt, type Json } from '../formats/json.ts';
import { ignoringRefusals } from '../kube/api-error.ts';
import { pathOf } from '../kube/object.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { Output } from '../watches/watch.ts';
import type { ObjectContext, TrackedObject } from './tracked-object.ts';

/** The value of each output, with the object version and field path that it was read from. */
export type OutputValues = Map<string, { readFrom: string; value: Json | undefined }>;

/**
 * Reads the fields that a watch's `outputs` names, such as a Service's cluster IP, for `status.outputs`. An object is
 * read again only if it has changed since `known`. An output that matches no object, or several, is left out.
 */
export async function readOutputs(
  outputs: Record<string, Output>,
  { objects, context, known }: { objects: TrackedObject[]; context: ObjectContext; known?: OutputValues },
): Promise<OutputValues> {
  const values: OutputValues = new Map();
  for (const [key, { kind, name, path }] of Object.entries(outputs)) {
    const wanted = name?.replaceAll('{release}', context.release.name);
    const [object, ...others] = objects.filter(
      ({ ref }) => ref.kind.toLowerCase() === kind.toLowerCase() && (wanted ?? ref.name) === ref.name,
    );
    if (!object?.summary || others.length > 0) continue;
    // Everyone who can read the resource sees its outputs.
    if (isSecret(object.ref) && path.join('.') !== 'metadata.name') continue;
    const readFrom = JSON.stringify([object.summary.resourceVersion, path]);
    const before = known?.get(key);
    const read = async (): Promise<{ readFrom: string; value: Json | undefined }> => ({
      readFrom,
      value: await readField(object.ref, path, context),
    });
    // The health of an object that cannot be read says so, and its output stays as it was.
    const output = before?.readFrom === readFrom ? before : ((await read().catch(ignoringRefusals)) ?? before);
    if (output) values.set(key, output);
  }
  return values;
}

async function readField(
  ref: ObjectRef,
  path: string[],
  { client, discovery }: ObjectContext,
): Promise<Json | undefined> {
  const resource = await discovery.find(ref);
  return resource && valueAt(await client.get(pathOf(resource, ref)), path);
}
