import { messageOf } from '../../formats/errors.ts';
import type { JsonObject } from '../../formats/json.ts';
import { threeWayPatch, withoutNulls } from '../../formats/merge-patch.ts';
import type { KubeClient } from '../../kube/client.ts';
import { LAST_APPLIED, lastAppliedOf } from '../../kube/last-applied.ts';
import { pathOf, type ApiResource, type KubeObject } from '../../kube/object.ts';

const UNKNOWN_FIELDS = /strict decoding error: (.*)$/s;

export interface Applied {
  live?: KubeObject;
  /** As the server would store it, with its defaults and without the fields that it prunes. */
  result: KubeObject;
  /** The API server's message about the fields that it does not know. */
  pruned?: string;
}

/** Finds out with a server-side dry run what `kubectl apply` would store for the object. */
export async function dryRunApply(object: KubeObject, api: ApiResource, client: KubeClient): Promise<Applied> {
  const { namespace, name } = object.metadata;
  const live = await client.get(pathOf(api, { namespace, name }));
  const wanted = withAnnotations(object) as unknown as JsonObject;
  const send = (fieldValidation: string): Promise<KubeObject> => {
    const query = { dryRun: 'All', fieldValidation };
    // kubectl leaves out null fields when it creates an object.
    if (!live)
      return client.call({ method: 'POST', path: pathOf(api, { namespace }), query, body: withoutNulls(wanted) });
    const patch = threeWayPatch({
      applied: lastAppliedOf(live) as unknown as JsonObject,
      wanted,
      live: live as unknown as JsonObject,
    });
    return client.patch(pathOf(api, { namespace, name }), patch, { query });
  };
  try {
    return { live, result: await send('Strict') };
  } catch (error) {
    const pruned = UNKNOWN_FIELDS.exec(messageOf(error))?.[1];
    if (pruned === undefined) throw error;
    return { live, result: await send('Ignore'), pruned };
  }
}

/**
 * Gives the object a map of annotations, as kubectl does. Without one, the patch would delete the whole map, including
 * what others have set. kubectl replaces its own annotation, so that is left out.
 */
function withAnnotations(object: KubeObject): KubeObject {
  const { [LAST_APPLIED]: lastApplied, ...annotations } = object.metadata.annotations ?? {};
  return { ...object, metadata: { ...object.metadata, annotations } };
}
