import { canonicalJson, toDottedPath, type JsonPath } from '../../src/formats/json.ts';
import type { KubeObject } from '../../src/kube/object.ts';

/** Lists the objects that only one side has, and the fields that differ, such as "Service web spec.type". */
export function differencesOf(one: KubeObject[], other: KubeObject[]): string[] {
  const [left, right] = [byName(one), byName(other)];
  return [...new Set([...left.keys(), ...right.keys()])].flatMap((name) =>
    differingPaths(left.get(name), right.get(name)).map((path) => `${name} ${toDottedPath(path)}`.trim()),
  );
}

function byName(objects: KubeObject[]): Map<string, KubeObject> {
  const nameOf = ({ kind, metadata }: KubeObject): string =>
    `${kind} ${[metadata.namespace, metadata.name].filter(Boolean).join('/')}`;
  return new Map(objects.map((object) => [nameOf(object), object]));
}

function differingPaths(one: unknown, other: unknown, path: JsonPath = []): JsonPath[] {
  if (!hasMembers(one) || !hasMembers(other)) return canonicalJson(one) === canonicalJson(other) ? [] : [path];
  const keys = new Set([...Object.keys(one), ...Object.keys(other)]);
  return [...keys].flatMap((key) => differingPaths(one[key], other[key], [...path, key]));
}

function hasMembers(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
