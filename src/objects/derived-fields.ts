// The API server fills in some fields of a pod template from others. Once stored they look like somebody's choice, and
// would outlast the field that they came from, with a patch as with server-side apply.
import { isJsonObject, mapsIn, valueAt, type Json, type JsonObject } from '../formats/json.ts';
import type { KubeObject } from '../kube/object.ts';
import { isOneOf } from '../watches/kinds.ts';
import { othersFieldTest } from './managed-fields.ts';
import type { ObjectVersions } from './update.ts';

const WORKLOADS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'ReplicaSet.apps', 'CronJob.batch'];

/** The desired object, in which such a field is set to what a fresh install would give it, if the live one differs. */
export function withDerivedFields({ desired, live, earlier }: ObjectVersions): KubeObject {
  const path = [...(desired.kind === 'CronJob' ? ['spec', 'jobTemplate'] : []), 'spec', 'template', 'spec'];
  if (!isOneOf(desired, WORKLOADS) || !isJsonObject(valueAt(desired, path))) return desired;
  const result = structuredClone(desired);
  const pod = valueAt(result, path) as JsonObject;

  // `serviceAccount` is the deprecated name of `serviceAccountName`, and each is copied from the other.
  const accountOf = (object: KubeObject): Json =>
    valueAt(object, [...path, 'serviceAccountName']) || valueAt(object, [...path, 'serviceAccount']) || '';
  const account = accountOf(desired);
  if (!pod.serviceAccountName && account !== accountOf(live) && (account !== '' || earlier.some(accountOf)))
    Object.assign(pod, { serviceAccountName: account, serviceAccount: account });

  const isOthers = othersFieldTest(live);
  for (const list of ['initContainers', 'containers']) {
    const present = mapsIn(valueAt(live, [...path, list]));
    for (const container of mapsIn(pod[list])) {
      const index = present.findIndex(({ name }) => name === container.name);
      const { image, imagePullPolicy } = present[index] ?? {};
      const policy = defaultPullPolicyOf(container.image);
      const isStale = imagePullPolicy === defaultPullPolicyOf(image) && imagePullPolicy !== policy;
      if (isStale && !isOthers([...path, list, index, 'imagePullPolicy'])) container.imagePullPolicy ||= policy;
    }
  }
  return result;
}

function defaultPullPolicyOf(image: Json | undefined): string {
  const [name = '', digest] = typeof image === 'string' ? image.split('@') : [];
  const tag = /:([^:/]+)$/.exec(name)?.[1] ?? (digest ? '' : 'latest');
  return tag === 'latest' ? 'Always' : 'IfNotPresent';
}
