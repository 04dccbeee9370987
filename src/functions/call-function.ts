import pMap from 'p-map';
import { writerOf, type ActionInput } from '../context/action-input.ts';
import { maskFor } from '../context/diagnose.ts';
import { Interrupted } from '../controller/reconciler.ts';
import { messageOf, shorten } from '../formats/errors.ts';
import { mapScalars, stringifyJson, type Json } from '../formats/json.ts';
import { ownerReferenceTo, pathOf, SECRETS, type KubeObject } from '../kube/object.ts';
import { maskOf, maskScalars } from '../redact/mask.ts';
import { withMaskedData } from '../redact/secret-data.ts';
import type { ActionResult } from '../release/action.ts';
import type { StoredAnswers } from '../release/feature-facts.ts';
import { MAX_ERROR_LENGTH } from '../release/helm-errors.ts';
import { answerFor, ANSWERS_KEY, answersSecretNameOf, nextStoredAnswer, parseAnswer } from './answers.ts';
import type { FunctionAction } from './decide-calls.ts';
import { functionInputOf } from './input.ts';
import { invoke } from './invoke.ts';
import { readRelated } from './related.ts';

const ANSWERS_TYPE = 'chartwright.io/function-answers.v1';
const MAX_REQUEST_MIB = 8;
const OBJECTS_READ_AT_ONCE = 8;

/** Calls a function, and stores its answer. The next observation then finds it, and decides what follows from it. */
export async function callFunction(input: ActionInput, { name }: FunctionAction): Promise<ActionResult | void> {
  const { context, observation, slot } = input;
  const { functions } = observation.watch;
  const [program, call] = [functions?.[name], functionInputOf(observation, name)];
  if (!functions || !program || !call) return;
  const { digests, ...given } = call;
  const { answers = {} } = observation.functions ?? {};
  let read: KubeObject[] = [];
  try {
    const [related, objects] = [
      await readRelated(context, observation.watch),
      name === 'status' ? await readObjects(input) : undefined,
    ];
    read = [...related, ...(objects ?? [])];
    const shown = (all: KubeObject[]): Json[] => all.map((object) => asArgument(object, input, program.passSecrets));
    const request = stringifyJson({
      ...given,
      related: shown(related),
      objects: objects && shown(objects),
      previous: answerFor(answers[name], program),
    });
    if (request.length > MAX_REQUEST_MIB * 2 ** 20) throw new Error(`its input is larger than ${MAX_REQUEST_MIB} MiB`);
    // A request needs no process.
    if (program.url) slot?.end();
    const options = {
      folder: functions.folder,
      searchPath: context.services.searchPath,
      signal: slot?.signal,
      onSpawn: slot?.onSpawn,
    };
    const answer = parseAnswer(name, await invoke(program, request, options));
    // Status shows this answer, and by then nothing else knows the related Secrets.
    if (name === 'status' && program.passSecrets) {
      const mask = await maskFor(input, [], { objects: related });
      answer.outputs &&= maskScalars(answer.outputs, mask);
      for (const condition of answer.conditions ?? []) condition.message &&= mask(condition.message);
    }
    const stored = nextStoredAnswer(answers[name], {
      ...digests,
      chartVersion: given.chart.version,
      answer,
      time: new Date().toISOString(),
      mayHoldSecrets: program.passSecrets || undefined,
    });
    await storeAnswers(input, { ...answers, [name]: stored });
    return { outcome: 'success' };
  } catch (error) {
    if (slot?.signal.aborted) throw new Interrupted();
    const masked = (await maskFor(input, [observation.live?.revision], { objects: read }))(messageOf(error));
    const message = `The ${name} function failed: ${shorten(masked.replace(/\s+/g, ' '), MAX_ERROR_LENGTH)}`;
    return {
      outcome: 'failure',
      failure: { reason: 'FunctionFailed', message, cause: 'outside' },
      events: [{ type: 'Warning', reason: 'FunctionFailed', message, once: true }],
    };
  }
}

async function readObjects({ context, observation }: ActionInput): Promise<KubeObject[]> {
  const objects = await pMap(
    observation.live?.deployed.objects ?? [],
    async ({ ref }) => {
      const resource = await context.services.discovery.find(ref);
      return (resource && (await context.actor.client.get(pathOf(resource, ref)))) ?? [];
    },
    { concurrency: OBJECTS_READ_AT_ONCE },
  );
  return objects.flat();
}

/** kubectl's annotation holds a copy of the object, also of a Secret. */
function asArgument(object: KubeObject, { observation }: ActionInput, passSecrets: boolean): Json {
  const { managedFields, annotations = {}, ...metadata } = object.metadata;
  const { 'kubectl.kubernetes.io/last-applied-configuration': copy, ...others } = annotations;
  const plain = { ...object, metadata: { ...metadata, annotations: others } };
  if (passSecrets) return plain as unknown as Json;
  const mask = observation.live?.deployed.mask ?? maskOf(observation.own?.resolved ?? []);
  return mapScalars(withMaskedData(plain) as unknown as Json, (scalar) =>
    typeof scalar === 'string' ? mask(scalar) : scalar,
  );
}

/** The type of a Secret cannot change, so this never overwrites one of the same name that somebody else made. */
async function storeAnswers(input: ActionInput, answers: StoredAnswers): Promise<void> {
  const { context, observation } = input;
  const { release, resource } = context;
  const metadata = {
    namespace: release.namespace,
    name: answersSecretNameOf(release.name),
    resourceVersion: observation.functions?.resourceVersion,
    ownerReferences: [ownerReferenceTo(resource)],
  };
  const type = { apiVersion: SECRETS.apiVersion, kind: SECRETS.kind };
  const body = { ...type, metadata, type: ANSWERS_TYPE, stringData: { [ANSWERS_KEY]: stringifyJson(answers) } };
  const [ref, writer] = [{ ...type, namespace: metadata.namespace, name: metadata.name }, writerOf(input, 'repair')];
  await (metadata.resourceVersion ? writer.patch(ref, body) : writer.create(ref, body));
}
