import { Refusal } from '../../api/reasons.ts';
import { mergePatch } from '../../formats/merge-patch.ts';
import { parseQuantity } from '../../formats/quantity.ts';
import { ApiError, hasCode } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/object.ts';
import { causeOf, isAboutImmutableField } from '../../release/helm-errors.ts';
import { isOneOf } from '../../watches/kinds.ts';
import type { Effect, ObjectChange, PlanContext } from './effect.ts';

const EXCEEDED_QUOTA = /exceeded quota: \S{1,253}, requested: \S{1,999}, used: (\S{1,999}), limited: (\S{1,999})$/;

/**
 * Asks the API server whether it would accept an object's change. Only an object that it calls invalid is refused. Any
 * other error may be gone by the time that helm gets to the object, like one about a namespace that helm creates first.
 */
export async function checkWithServer(change: ObjectChange, { watch, scope }: PlanContext): Promise<Effect[]> {
  const { ref, path, collection, before = {}, after, live } = change;
  const mayRecreate = isOneOf(ref, watch.recreate);
  if (live?.metadata.deletionTimestamp) return mayRecreate ? [{ type: 'recreate', ref, live }] : [];
  const patchError = live && invalidity(await dryRunPatch(scope.client, path, mergePatch(before, after)));
  if (live && !patchError) return [];

  // A merge patch replaces whole lists, and with them what webhooks have added, which helm would keep. So an error is
  // believed only if the object is invalid by itself, or a field is immutable. In a Pod, those additions are immutable.
  const createError = await dryRunCreate(scope.client, collection, after);
  if (createError && invalidity(createError)) return [{ type: 'refuse', ref, error: new Refusal(createError.message) }];
  if (!live || !patchError || !isAboutImmutableField(patchError.message)) return [];
  if (mayRecreate && createError && quotaStateOf(createError) === 'exceeded')
    return [{ type: 'refuse', ref, error: createError }];
  if (mayRecreate) return [{ type: 'recreate', ref, live }];
  return ref.kind === 'Pod' ? [] : [{ type: 'refuse', ref, error: new Refusal(patchError.message) }];
}

/** Resolves with the API server's error, if there is one. */
export function dryRunPatch(client: KubeClient, path: string, patch: object): Promise<ApiError | undefined> {
  return errorOf(client.dryRun('merge', path, patch));
}

/** The same for creating the object. The API server checks last whether the name is taken, so that is no error. */
export async function dryRunCreate(client: KubeClient, path: string, body: KubeObject): Promise<ApiError | undefined> {
  const error = await errorOf(client.dryRun('create', path, body));
  return hasCode(error, 409) ? undefined : error;
}

/** The error, if it says that the object is invalid for good. */
export function invalidity(error: ApiError | undefined): ApiError | undefined {
  return error && causeOf({ message: error.message }) === 'permanent' ? error : undefined;
}

/**
 * Undefined unless a quota has refused an object. Deleting an object makes room for its replacement in a `full` quota,
 * but not in one that is `exceeded` already, as after its limit was lowered.
 */
export function quotaStateOf(error: ApiError | undefined): 'full' | 'exceeded' | undefined {
  const [, used, limited] = EXCEEDED_QUOTA.exec(error?.message ?? '') ?? [];
  if (!used || !limited) return undefined;
  // Both lists name the same resources in the same order, as in `limits.cpu=2,pods=10`.
  const amountsIn = (list: string): bigint[] =>
    list.split(',').map((entry) => parseQuantity(entry.split('=')[1] ?? '') ?? 0n);
  const limits = amountsIn(limited);
  return amountsIn(used).some((amount, index) => amount > (limits[index] ?? 0n)) ? 'exceeded' : 'full';
}

function errorOf(request: Promise<unknown>): Promise<ApiError | undefined> {
  return request.then(
    () => undefined,
    (error: unknown) => {
      if (error instanceof ApiError) return error;
      throw error;
    },
  );
}
