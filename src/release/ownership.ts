import type { Annotations } from '../api/annotations.ts';
import type { History } from '../helm/history.ts';
import { isRecord } from '../helm/records.ts';
import type { KubeObject } from '../kube/object.ts';
import type { ReleaseScope } from '../objects/live.ts';
import { namesAnotherOwner, otherReleaseOf } from '../objects/owner-references.ts';
import { isSecret } from '../redact/secret-data.ts';
import { generatedSecretNameOf } from '../values/generated.ts';
import type { Watch } from '../watches/watch.ts';
import { ownerDigestOf } from './identity.ts';
import type { Resource } from './resource.ts';

/** Whether a resource may manage the Helm release that has its name. */
export type ReleaseOwnership =
  | { type: 'ours' }
  /** It can be taken over: Operator SDK made it for this resource, or the `adopt` annotation asks for it. */
  | { type: 'adoptable'; byAnnotation?: true }
  | { type: 'conflict'; message: string };

/** What the `adopt` annotation asks for, and the names of the two charts, as far as they are known. */
interface Adoption {
  adopt: Annotations['adopt'];
  storedChart?: string;
  watchChart?: string;
}

/** Whether the release is somebody else's until the `adopt` annotation has been carried out. */
export function awaitsAdoption(ownership: ReleaseOwnership): boolean {
  return ownership.type === 'adoptable' && ownership.byAnnotation === true;
}

/** Decides from a release's records whether it belongs to the resource. A release that does not exist yet does. */
export function ownershipOf(history: History, watch: Watch, resource: Resource, adoption?: Adoption): ReleaseOwnership {
  const { metadata } = resource;
  const latest = history.at(-1);
  if (!latest || latest.status === 'uninstalled') return { type: 'ours' };
  const belongsTo = (other: string): ReleaseOwnership => ({
    type: 'conflict',
    message: `Release ${latest.release} belongs to ${other}. Give this resource another name, or its kind a releaseName in watches.yaml`,
  });

  const { controller } = latest;
  const madeBySdk =
    controller?.group === watch.group && controller.kind === watch.kind && controller.name === metadata.name;
  if (madeBySdk && latest.origin === 'foreign') return { type: 'adoptable' };
  // A `helm rollback` by hand can drop our labels, so the newest revision that has an owner label decides.
  const labelled = history.findLast(({ owner }) => owner !== undefined);
  if (labelled?.owner === ownerDigestOf(watch, metadata)) return { type: 'ours' };
  if (labelled && !history.some(({ orphaned, number }) => orphaned && number >= labelled.number)) {
    return belongsTo(`a resource of kind ${labelled.ownerKind}`);
  }
  if (controller && !madeBySdk) return belongsTo(`${controller.kind} ${controller.name}`);
  if (adoption?.adopt) return adoptionOf(latest.release, adoption);
  return {
    type: 'conflict',
    message: `Release ${latest.release} was not installed for this resource. Set the annotation chartwright.io/adopt: "true" to take it over, or give this resource another name`,
  };
}

/** An upgrade to another chart deletes the objects of the first, so the annotation must show that this is meant. */
function adoptionOf(release: string, { adopt, storedChart, watchChart }: Adoption): ReleaseOwnership {
  const expected = typeof adopt === 'string' ? adopt : watchChart;
  // Nothing is adopted until the watch's chart is loaded.
  const isChartUnknown = storedChart === undefined || expected === undefined;
  if (isChartUnknown || expected.toLowerCase() === storedChart.toLowerCase())
    return { type: 'adoptable', byAnnotation: true };
  const other = typeof adopt === 'string' ? `the annotation names ${adopt}` : `this kind installs ${watchChart}`;
  return {
    type: 'conflict',
    message: `Release ${release} is of the chart ${storedChart}, but ${other}. Taking it over would delete the objects that only ${storedChart} has. Give this resource another name, or set the annotation chartwright.io/adopt: ${storedChart} to go ahead`,
  };
}

/**
 * Whether the `adopt` annotation may take an object that lacks Helm's metadata. Whoever writes a namespaced resource can
 * often choose the names of its objects, and so gets none outside its namespace, and none that somebody else controls.
 */
export function mayTakeObject(live: KubeObject, { release, owner }: Pick<ReleaseScope, 'release' | 'owner'>): boolean {
  const { metadata } = live;
  const isOthers = otherReleaseOf(metadata, release) !== undefined || namesAnotherOwner(metadata, owner);
  return (owner.namespace ?? metadata.namespace) === metadata.namespace && !isOperatorsSecret(live) && !isOthers;
}

function isOperatorsSecret(live: KubeObject): boolean {
  const hasOurType = String(live.type).startsWith('chartwright.io/');
  return isSecret(live) && (hasOurType || isRecord(live) || live.metadata.name.endsWith(generatedSecretNameOf('')));
}
