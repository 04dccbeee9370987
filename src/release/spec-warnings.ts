// What a resource's spec says in vain. The operator posts these as events, and `validate` and `diff` print them.
import { describeUnknownKey, findUnknownKeys, type KnownKeys } from '../charts/known-keys.ts';
import { canonicalJson, isJsonObject, toDottedPath, type JsonObject } from '../formats/json.ts';
import { exposedLayers } from '../values/exposed.ts';
import { mergeAll } from '../values/layers.ts';
import { deprecationOf, namesGiven } from '../watches/expose.ts';
import { moveValues } from '../watches/moves.ts';
import type { Watch } from '../watches/watch.ts';

const MAX_WARNINGS_OF_A_KIND = 10;

export interface SpecWarning {
  reason: 'UnknownValue' | 'ValueOverridden' | 'DeprecatedField';
  /** The place in the spec. */
  path: string[];
  message: string;
}

/** Only the spec is looked at, because the keys of a values-from document may be secret. */
export function specWarningsOf(
  written: unknown,
  { watch, over: fixed, version, keys }: { watch: Watch; over: JsonObject; version: string; keys?: KnownKeys },
): SpecWarning[] {
  if (!isJsonObject(written)) return [];
  const [spec, over] = watch.expose
    ? [written, fixed]
    : [moveValues(written, watch.upgrades, version), moveValues(fixed, watch.upgrades, version)];
  const unknown = (keys && !watch.expose ? findUnknownKeys(spec, keys) : []).map((key): SpecWarning => ({
    reason: 'UnknownValue',
    path: key.path,
    message: describeUnknownKey(key),
  }));
  const overridden = overriddenIn(spec, watch, over).map((path): SpecWarning => {
    return { reason: 'ValueOverridden', path, message: `watches.yaml overrides spec.${toDottedPath(path)}` };
  });
  const deprecated = Object.entries(watch.expose ?? {}).flatMap(([name, field]) =>
    namesGiven(spec, name, field).flatMap((given): SpecWarning[] => {
      const advice = deprecationOf(given, name, field);
      const message = [`spec.${given} is deprecated`, advice].filter(Boolean).join(': ');
      return advice === undefined ? [] : [{ reason: 'DeprecatedField', path: [given], message }];
    }),
  );
  return [unknown, overridden, deprecated].flatMap((warnings) => warnings.slice(0, MAX_WARNINGS_OF_A_KIND));
}

function overriddenIn(spec: JsonObject, { expose }: Watch, over: JsonObject): string[][] {
  if (!expose) return overriddenPaths(spec, over);
  return Object.entries(expose).flatMap(([name, field]) =>
    namesGiven(spec, name, field)
      .filter(() => overriddenPaths(mergeAll(exposedLayers({ [name]: field }, spec)), over).length > 0)
      .map((given) => [given]),
  );
}

/** Equal values are named too if they are text, because otherwise a tenant could confirm a guess at a secret override. */
function overriddenPaths(lower: JsonObject, upper: JsonObject): string[][] {
  return Object.entries(upper).flatMap(([key, value]) => {
    const given = Object.hasOwn(lower, key) ? lower[key] : undefined;
    if (isJsonObject(given) && isJsonObject(value)) return overriddenPaths(given, value).map((path) => [key, ...path]);
    const isSame = typeof value !== 'string' && canonicalJson(given) === canonicalJson(value);
    return given === undefined || isSame ? [] : [[key]];
  });
}
