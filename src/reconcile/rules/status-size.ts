import type { ResourceStatus } from '../../api/status.ts';
import { stringifyJson, toDottedPath, without, type JsonObject } from '../../formats/json.ts';
import type { Resource } from '../../release/resource.ts';

/** etcd stores at most 1.5 MiB. The rest is for kubectl's last applied configuration, which we do not keep in memory. */
const MAX_RESOURCE_BYTES = (1536 - 300) * 1024;
/** A field that is smaller than this is not worth leaving out. */
const MIN_OMITTED_BYTES = 1024;

/** The status without the fields that would make the resource too large to store. `omitted` names them. */
export function fittedStatus(
  { omitted: earlier, ...status }: ResourceStatus,
  { spec, metadata }: Resource,
): ResourceStatus {
  const outputs = Object.entries(status.outputs ?? {}).map(([name, value]) => ({
    path: ['outputs', name],
    size: sizeOf(value),
  }));
  // The inventory comes last, because it is needed if the release records are lost.
  const optional = [
    { path: ['deployedRelease', 'manifest'], size: sizeOf(status.deployedRelease?.manifest) },
    ...outputs.sort((left, right) => right.size - left.size),
    { path: ['inventory'], size: sizeOf(status.inventory) },
  ].filter(({ size }) => size >= MIN_OMITTED_BYTES);
  if (optional.length === 0) return status;

  let excess = sizeOf([spec, metadata, status]) - MAX_RESOURCE_BYTES;
  let fitted = status as JsonObject;
  const omitted: string[] = [];
  for (const { path, size } of optional) {
    if (excess <= 0) break;
    excess -= size;
    fitted = without(fitted, path);
    omitted.push(toDottedPath(path));
  }
  return omitted.length > 0 ? { ...fitted, omitted } : status;
}

function sizeOf(value: unknown): number {
  return Buffer.byteLength(stringifyJson(value ?? null));
}
