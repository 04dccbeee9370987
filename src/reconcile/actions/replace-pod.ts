import type { ObjectRef } from '../../api/status.ts';
import { writerOf, type ActionInput } from '../../context/action-input.ts';
import { messageOf } from '../../formats/errors.ts';
import { hasCode } from '../../kube/api-error.ts';
import { pathOf, PODS, STATEFUL_SETS } from '../../kube/object.ts';
import { describe } from '../../objects/manifest.ts';
import { isOutdatedPod, revisionsOf, type UnreadyPod } from '../../objects/pods.ts';
import type { ActionResult } from '../../release/action.ts';
import type { LiveRelease } from '../../release/observation.ts';

/**
 * Deletes an unready pod that runs a revision which its StatefulSet no longer uses. The StatefulSet would wait for that
 * pod for ever. It then makes a new pod, on the same volume claims. Each pod is tried only once.
 */
export async function replacePod(
  input: ActionInput,
  { pod, of: statefulSet, live: { deployed } }: { pod: UnreadyPod; of: ObjectRef; live: LiveRelease },
): Promise<ActionResult> {
  const { client } = input.context.actor;
  const { namespace, name } = statefulSet;
  const result = { deployed: { replacedPods: [...(deployed.replacedPods ?? []), pod.uid] } };
  // The pod cache may be ahead of the StatefulSet cache, so the StatefulSet is read again.
  const live = await client.get(pathOf(STATEFUL_SETS, statefulSet));
  if (!live || !isOutdatedPod(pod, { name, revisions: revisionsOf(live) })) return result;
  const what = `pod ${pod.name}, which blocks ${describe(statefulSet)} because it is not ready on an outdated revision`;
  try {
    const ref = { apiVersion: PODS.apiVersion, kind: PODS.kind, namespace, name: pod.name };
    await writerOf(input, 'repair').delete(ref, { ...ref, metadata: { namespace, name: pod.name, uid: pod.uid } });
    return { ...result, events: [{ type: 'Normal', reason: 'PodReplaced', message: `Deleted ${what}` }] };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return {
      ...result,
      events: [{ type: 'Warning', reason: 'PodStranded', message: `Delete ${what}: ${messageOf(error)}` }],
    };
  }
}
