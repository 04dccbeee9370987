import { canonicalJson, isJsonObject, setMember, type Json, type JsonObject } from './json.ts';

/** The JSON merge patch (RFC 7386) that turns `before` into `after`. A null in either counts as a missing field. */
export function mergePatch(before: object, after: object): JsonObject {
  const [applied, wanted] = [before, after].map((each) => withoutNulls(each as Json)) as [JsonObject, JsonObject];
  return threeWayPatch({ applied, wanted, live: applied });
}

/**
 * The JSON merge patch that kubectl sends for a custom resource. It sets what differs from the live object, and removes
 * only what was `applied` the last time.
 */
export function threeWayPatch({
  applied,
  wanted,
  live,
}: Record<'applied' | 'wanted' | 'live', JsonObject>): JsonObject {
  const patch = new Map<string, Json>();
  for (const key of Object.keys(applied)) if (!Object.hasOwn(wanted, key)) patch.set(key, null);
  for (const [key, value] of Object.entries(wanted)) {
    const [before, now] = [applied, live].map((map) => (Object.hasOwn(map, key) ? map[key] : undefined));
    if (value === null) {
      // A null deletes the field, unless the last apply already did so.
      if (before !== null) patch.set(key, null);
    } else if (isJsonObject(value) && isJsonObject(now)) {
      const inner = threeWayPatch({ applied: isJsonObject(before) ? before : {}, wanted: value, live: now });
      if (Object.keys(inner).length > 0) patch.set(key, inner);
    } else if (value !== now && (now === undefined || canonicalJson(value) !== canonicalJson(now))) {
      patch.set(key, value);
    }
  }
  return Object.fromEntries(patch);
}

/** A map that holds no null is returned as it is, because copying one with many keys takes long. */
export function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isJsonObject(value)) return value;
  let map = value;
  for (const key of Object.keys(value)) {
    const member = withoutNulls(value[key] as Json);
    if (member !== null && member === value[key]) continue;
    if (map === value) map = { ...value };
    if (member === null) delete map[key];
    else setMember(map, key, member);
  }
  return map;
}
