// Which data a release's containers use: the claims that they mount, which part of each, and where.

import { posix } from 'node:path';
import type { ObjectRef } from '../api/status.ts';
import { valueAt, type JsonObject } from '../formats/json.ts';
import { groupOf, type KubeObject } from '../kube/object.ts';
import { claimNamesOf, claimTemplatesOf, ordinalsOf } from '../objects/claim-templates.ts';
import { identityOf, type ManifestObject } from '../objects/manifest.ts';
import { claimRefOf } from '../objects/owned-claims.ts';

/** One container's mounts of one claim. */
interface Use {
  claim: ObjectRef;
  /** The identity of the workload. */
  workload: string;
  /** The same, with the container's name. */
  container: string;
  /** Each is a mount's path together with its subPath. */
  mounts: string[];
  writes: boolean;
}

interface Container {
  name: string;
  volumeMounts?: { name: string; mountPath?: string; subPath?: string; subPathExpr?: string; readOnly?: boolean }[];
  volumeDevices?: { name: string; devicePath?: string }[];
}

/** Whether a workload has claim templates or names a claim, as many charts do for a value like `existingClaim`. */
export function usesClaims(object: KubeObject): boolean {
  return claimTemplatesOf(object).length > 0 || claimsByVolume(object, 0).size > 0;
}

export function namedClaimsOf({ ref, object }: ManifestObject): ObjectRef[] {
  return [...claimsByVolume(object, 0).values()].flat().map((name) => claimRefOf({ ...ref, name }));
}

/**
 * The claims whose data a container would no longer find where it was. Init containers, Jobs, and sidecars that come, go or
 * only read do not count, so that switching off a backup or an exporter needs no approval.
 */
export function unmountedClaimsOf({ before, after }: Record<'before' | 'after', ManifestObject[]>): ObjectRef[] {
  // Scaling down leaves the claims for when the pods come back, so both sides are given the same number of pods.
  const pods = Math.max(1, ...before.map(({ object }) => ordinalsOf(object)).map(({ start, end }) => end - start || 0));
  const [earlier, later] = [
    byClaim(before.flatMap((each) => usesOf(each))),
    byClaim(after.flatMap((each) => usesOf(each, pods))),
  ];
  const containers = new Set(
    after.flatMap(({ ref, object }) => containersOf(object).map(({ name }) => `${identityOf(ref)} ${name}`)),
  );
  return [...earlier].flatMap(([claim, uses]) => {
    const isWritten = uses.some(({ writes }) => writes);
    const [old, next] = [uses, later.get(claim) ?? []].map((all) =>
      all.filter(({ writes }) => writes || !isWritten),
    ) as [Use[], Use[]];
    const added = next.filter((use) => !uses.some(({ container }) => container === use.container));
    const isCovered = (use: Use, by: Use[]): boolean =>
      by.some(({ mounts }) => use.mounts.every((mount) => mounts.includes(mount)));
    const isIntact = (use: Use): boolean =>
      isCovered(use, later.get(claim)?.filter(({ container }) => container === use.container) ?? []);
    const goesOn = (use: Use, index: number): boolean => {
      if (containers.has(use.container)) return isIntact(use);
      // Of the containers that go, only a workload's first can have been its main one. A new one is taken to replace it.
      if (use.workload === old[index - 1]?.workload) return true;
      return added.length > 0 ? isCovered(use, added) : old.some(isIntact);
    };
    return old.every(goesOn) ? [] : [(uses[0] as Use).claim];
  });
}

function byClaim(uses: Use[]): Map<string, Use[]> {
  const grouped = new Map<string, Use[]>();
  for (const use of uses) grouped.set(identityOf(use.claim), [...(grouped.get(identityOf(use.claim)) ?? []), use]);
  return grouped;
}

function usesOf({ ref, object }: ManifestObject, pods?: number): Use[] {
  const { start, end } = ordinalsOf(object);
  return [...claimsByVolume(object, pods ?? Math.max(1, end - start))].flatMap(([volume, claims]) => {
    const users = containersOf(object).flatMap(({ name, volumeMounts, volumeDevices }) => {
      const mounts = listOf(volumeMounts).filter((mount) => mount.name === volume);
      const devices = listOf(volumeDevices).filter((device) => device.name === volume);
      const places = [
        ...mounts.map(({ mountPath, subPath, subPathExpr }) => [mountPath, subPath || subPathExpr].map(tidy).join()),
        ...devices.map(({ devicePath }) => tidy(devicePath)),
      ];
      const writes = devices.length > 0 || mounts.some(({ readOnly }) => !readOnly);
      return places.length > 0 ? [{ container: `${identityOf(ref)} ${name}`, mounts: places, writes }] : [];
    });
    return claims.flatMap((name) =>
      users.map((user) => ({ ...user, claim: claimRefOf({ ...ref, name }), workload: identityOf(ref) })),
    );
  });
}

/** The names of the claims behind each volume of a workload, if it had this many pods. */
function claimsByVolume(object: KubeObject, pods: number): Map<string, string[]> {
  if (groupOf(object.apiVersion) === 'batch') return new Map();
  const named = listOf(valueAt(object, ['spec', 'template', 'spec', 'volumes']) as JsonObject[]).flatMap((volume) => {
    const claim = valueAt(volume, ['persistentVolumeClaim', 'claimName']);
    return typeof claim === 'string' ? [[volume.name as string, [claim]] as const] : [];
  });
  const made = claimTemplatesOf(pods > 0 ? object : undefined).map((template) => {
    const spec = { ...(object.spec as object), replicas: pods, volumeClaimTemplates: [template] };
    return [template.metadata?.name ?? '', claimNamesOf({ ...object, spec })] as const;
  });
  return new Map([...named, ...made] as [string, string[]][]);
}

function containersOf(object: KubeObject): Container[] {
  return listOf(valueAt(object, ['spec', 'template', 'spec', 'containers']) as unknown as Container[]);
}

/** A manifest is not validated yet, so anything may stand in place of a list. */
function listOf<Item>(value: Item[] | undefined): Item[] {
  return Array.isArray(value) ? value.filter(Boolean) : [];
}

function tidy(path: string | undefined): string {
  return posix.join('/', String(path ?? ''), '/');
}
