// src/inspect/operate implements `chartwright operate`. It lists a resource's operations from its status, or creates a
// run and follows it. It uses the user's own RBAC permissions, and needs neither watches.yaml nor helm.
import { setTimeout as delay } from 'node:timers/promises';
import { isFinished, type Run, type StepStatus } from '../../api/runs.ts';
import type { OperationStatus } from '../../api/status.ts';
import { stringifyJson } from '../../formats/json.ts';
import { hasCode } from '../../kube/api-error.ts';
import { KubeClient } from '../../kube/client.ts';
import { loadConnection, type ConnectionOptions } from '../../kube/connection.ts';
import { Discovery } from '../../kube/discovery.ts';
import { pathOf } from '../../kube/object.ts';
import type { Resource } from '../../release/resource.ts';
import { customKinds } from '../status/kinds.ts';
import { select, type Target } from '../status/selection.ts';
import { oneLine, printable, tableOf, type Terminal } from '../terminal.ts';
import { paramsOf, splitWords } from './arguments.ts';

const GENERATE_ADVICE = 'Run "chartwright generate", and apply the CRDs';
const POLL_MS = 500;
/** A run may take hours, and an API server that is away for less than this does not end the command. */
const MAX_OUTAGE_MS = 120_000;

export interface OperateOptions extends ConnectionOptions, Terminal {
  words: string[];
  namespace?: string;
  param: string[];
  wait: boolean;
}

/** Runs `chartwright operate`. Returns false if the run has failed. */
export async function operate(options: OperateOptions): Promise<boolean> {
  const words = splitWords(options.words);
  const connection = loadConnection(options);
  const client = KubeClient.connect(connection);
  try {
    const discovery = new Discovery(client);
    const scope = { client, namespace: options.namespace || connection.namespace, kinds: await customKinds(discovery) };
    const { target } = (await select(words.resource, scope)) as { target: Target };
    const { apiVersion, kind } = target.api;
    const operations = (await client.get<Resource>(pathOf(target.api, target)))?.status?.operations;
    if (!operations) throw new Error(`${kind} ${target.name} has no operations. They are declared in watches.yaml`);
    if (!words.operation) {
      options.print(operationTable(operations).join('\n'));
      return true;
    }

    const [operation, offered] =
      Object.entries(operations).find(([name]) => name.toLowerCase() === words.operation?.toLowerCase()) ?? [];
    if (!operation || !offered)
      throw new Error(`${kind} has no operation "${words.operation}". It has: ${Object.keys(operations).join(', ')}`);
    const api = await discovery.find({ apiVersion, kind: `${kind}Operation` });
    if (!api) throw new Error(`the kind ${kind}Operation is not installed. ${GENERATE_ADVICE}`);
    const creation = client.create<Run>(pathOf(api, { namespace: target.namespace }), {
      apiVersion,
      kind: api.kind,
      metadata: { generateName: `${target.name.slice(0, 26).replace(/[.-]+$/, '')}-${operation.toLowerCase()}-` },
      spec: { resource: target.name, operation, params: paramsOf(options.param, offered) },
    });
    const { metadata } = await creation.catch((cause: Error) => {
      if (!cause.message.includes('spec.operation: Unsupported value')) throw cause;
      throw new Error(`the CRD of ${api.kind} does not know ${operation} yet. ${GENERATE_ADVICE}`, { cause });
    });
    options.print(`${api.kind.toLowerCase()}/${metadata.name} created`);
    return !options.wait || (await follow(() => client.get<Run>(pathOf(api, metadata)), options));
  } finally {
    client.close();
  }
}

function operationTable(operations: Record<string, OperationStatus>): string[] {
  const rows = Object.entries(operations).map(([name, { params = [], schedule = '', description = '' }]) => [
    name,
    params.map((param) => (param.required ? `${param.name}=${param.type}` : `[${param.name}=${param.type}]`)).join(' '),
    schedule,
    description,
  ]);
  return tableOf([['OPERATION', 'PARAMETERS', 'SCHEDULE', 'DESCRIPTION'], ...rows]);
}

/** Prints each change of a run until it ends, and returns whether it has succeeded. */
async function follow(read: () => Promise<Run | undefined>, { print, warn }: Terminal): Promise<boolean> {
  const printed = new Set<string>();
  for (let answeredAt = Date.now(); ; await delay(POLL_MS)) {
    const run = await read().catch((error: unknown) => {
      if (hasCode(error, 401, 403) || Date.now() - answeredAt > MAX_OUTAGE_MS) throw error;
      return null;
    });
    if (run === null) continue;
    answeredAt = Date.now();
    if (!run) throw new Error('the run has been deleted');
    for (const [key, line] of progressOf(run)) {
      if (!printed.has(key)) print(oneLine(line));
      printed.add(key);
    }
    const { phase, message = '', result } = run.status ?? {};
    if (!isFinished(phase)) continue;
    if (phase === 'Failed') warn(printable(`Failed: ${message}`));
    else print(printable(result ? `Succeeded: ${stringifyJson(result)}` : 'Succeeded'));
    return phase === 'Succeeded';
  }
}

/** A line for each state that the run shows, with a key that tells it from the same state of another step. */
export function progressOf({ status }: Run): [key: string, line: string][] {
  const { phase, message = '', steps = [], scaleBackTime } = status ?? {};
  if (phase === 'Pending') return [[phase, `Pending: ${message}`]];
  const started = [...steps.entries()].filter(([, step]) => step.phase !== 'Pending');
  const lines = started.map(([index, step]): [string, string] => {
    const state = [step.phase, detailOf(step)].filter(Boolean).join('. ');
    return [`${index} ${state}`, `${step.name}: ${state}`];
  });
  return scaleBackTime ? [...lines, ['scale back', 'Scaling back']] : lines;
}

/** A running step's first sentence only names its objects. What follows may be an error that it would wait an hour on. */
function detailOf({ phase, message = '' }: StepStatus): string {
  if (phase === 'Running') return message.split('. ').slice(1).join('. ');
  return phase === 'Succeeded' ? message : '';
}
