import { digestOf, isJsonObject, type JsonObject } from '../formats/json.ts';
import type { HoldInput } from '../release/action.ts';
import type { CallDigests } from '../release/feature-facts.ts';
import { withoutNullFields } from '../values/exposed-check.ts';
import { finalValues } from '../values/layers.ts';
import type { FunctionName } from '../watches/functions.ts';
import { answerFor } from './answers.ts';

/** These steer the operator. An approval, for one, must not lead to another answer than the one that it approves. */
const OPERATOR_ANNOTATION = /^(chartwright\.io|helm\.sdk\.operatorframework\.io|kubectl\.kubernetes\.io)\//;

/** What a function is given, apart from the objects that have to be read for it. */
export interface FunctionInput {
  resource: object;
  /** The chart that the release is to have. `values` have the names that it reads. */
  chart: { name: string; version: string };
  values: JsonObject;
}

/**
 * Undefined if the function is not to be called. The values are built from the watch's values that this release is to
 * have now, so that a staged rollout also stages what a function makes of them.
 */
export function functionInputOf(
  { watch, resource, own, desired, functions, live }: HoldInput,
  name: FunctionName,
): (FunctionInput & { digests: CallDigests }) | undefined {
  const program = watch.functions?.[name];
  const { watchValues, chart } = desired.payload ?? {};
  if (!program || !own || !watchValues || !chart || functions?.related === undefined) return undefined;
  const definition = name === 'values' ? watchValues.settings.valuesFunction : live && [program.command, program.url];
  if (!definition) return undefined;

  const spec = isJsonObject(resource.spec) ? resource.spec : {};
  const written = watch.expose ? { fields: withoutNullFields(spec), layers: [] } : { layers: [spec] };
  const computed = name === 'status' && answerFor(functions.answers.values, program) ? own.computed : undefined;
  // `overrideValues` often come from environment variables, and may be secret.
  const values = finalValues(
    { ...watchValues, over: {} },
    { ...(program.passSecrets ? own : written), names: own.names, computed },
    chart.version,
  );
  const { apiVersion, kind } = resource;
  const { namespace, uid, labels } = resource.metadata;
  const annotations = Object.entries(resource.metadata.annotations ?? {}).filter(
    ([key]) => !OPERATOR_ANNOTATION.test(key),
  );
  const metadata = {
    name: resource.metadata.name,
    namespace,
    uid,
    labels,
    annotations: Object.fromEntries(annotations),
  };
  const input = { resource: { apiVersion, kind, metadata, spec }, values };
  const versions = name === 'status' ? live?.deployed.objects.map(({ summary }) => summary?.resourceVersion) : [];
  return {
    ...input,
    chart: { name: chart.name, version: chart.version },
    digests: { input: digestOf([definition, input]), objects: digestOf([functions.related, versions]) },
  };
}
