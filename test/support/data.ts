// Objects with data, for the `extraObjects` value of the workbench chart.
import { expect } from 'vitest';
import { conditionOf } from './project.ts';
import { until } from './tools.ts';

export const CLAIM = 'PersistentVolumeClaim';
export const DELETES_CLAIMS = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };

export function claim(name, { size = '1Gi', storageClassName, ...metadata } = {}) {
  const spec = { accessModes: ['ReadWriteOnce'], storageClassName, resources: { requests: { storage: size } } };
  return { apiVersion: 'v1', kind: CLAIM, metadata: { name, ...metadata }, spec };
}

/** Its claims are named `data-NAME-0` and so on. `template` holds options for `claim`. */
export function statefulSet(name, { template, image = 'example.test/db:1', ...spec } = {}) {
  const labels = { set: name };
  const { apiVersion, kind, ...claimTemplate } = claim('data', template);
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'db', image }] } },
      volumeClaimTemplates: [claimTemplate],
      ...spec,
    },
  };
}

/** The StatefulSet with its volume mounted. With `claimName`, that is an existing claim. */
export function mounting(set, { claimName, ...mount } = {}) {
  const { spec } = set.spec.template;
  spec.containers[0].volumeMounts = [{ name: 'data', mountPath: '/data', ...mount }];
  if (!claimName) return set;
  spec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName } }];
  return { ...set, spec: { ...set.spec, volumeClaimTemplates: undefined } };
}

export function secret(name, stringData) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData };
}

export function job(name, image) {
  const spec = { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'job', image }] } } };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec };
}

/** The UID of an object that exists and is not being deleted. */
export async function liveUid(fixture, kind, name) {
  const object = await fixture.get(kind, name);
  expect(object, `${kind} ${name}`).toBeDefined();
  expect(object.metadata.deletionTimestamp, `${kind} ${name} is being deleted`).toBeUndefined();
  return object.metadata.uid;
}

export function retainedBy({ status }) {
  return status.retained?.map(({ name }) => name);
}

/** Waits until the change is held, and runs the command that status gives to approve it. Resolves with the status. */
export async function approve(fixture, app, reason = 'ApprovalRequired') {
  const held = await app.waitFor(
    (resource) =>
      conditionOf(resource, 'Stalled')?.reason === reason &&
      resource.status.observedGeneration === resource.metadata.generation,
  );
  const [, command] = /with: kubectl (.*)$/.exec(conditionOf(held, 'Stalled').message);
  // kubectl's own discovery may not know a new kind yet.
  await until(() => fixture.cluster.kubectl(command.split(' ')));
  return held.status;
}
