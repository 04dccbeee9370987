// The `operations` of a watch: their schema in watches.yaml, and their form after loading.
import * as z from 'zod/mini';
import type { Schedule } from '../formats/cron.ts';
import { mapScalars, type JsonObject } from '../formats/json.ts';
import * as field from './fields.ts';
import { optional, withDefault } from './fields.ts';

export type BeforeTrigger = 'upgrade' | 'chartUpgrade' | 'delete';
export type AfterTrigger = 'install' | 'upgrade' | 'chartUpgrade';

export interface Operation {
  name: string;
  description?: string;
  /** A JSON Schema for a run's `spec.params`. */
  params: { type: 'object'; properties: Record<string, JsonObject>; required: string[] };
  /** They run one after the other, and the steps within one stage at once. */
  stages: OperationStep[][];
  onFailure: 'scaleBack' | 'stayDown';
  before: BeforeTrigger[];
  after: AfterTrigger[];
  /** Whether Ready and a rollout wait for the run that comes after a change. */
  affectsReady: boolean;
  schedule?: Schedule;
  keep: number;
  /** The folder of watches.yaml, where templates are looked for first. */
  folder: string;
}

/** `timeout` is in milliseconds. */
export type OperationStep = { timeout: number } & (
  | { type: 'apply'; file: string }
  | { type: 'cronJob' | 'scale' | 'restart'; kind: string; name?: string; replicas?: number }
);

const MAX_OPERATIONS = 50;
const MAX_STEPS = 50;
/** A backup may take long, while a workload that is scaled or restarted gets the watch's own timeout. */
const JOB_TIMEOUT_MS = 3_600_000;

const objectName = field.matching(/^(\{release\}|[a-z0-9.-])+$/, "a name, such as '{release}-primary' or primary");
const workload = {
  kind: field.kind.check(z.describe('The kind of the workloads, such as StatefulSet.')),
  name: optional(objectName, 'The name of one workload, or its end. Without it, every workload of the kind.'),
};

const singleStep = {
  apply: optional(
    field.matching(/^(?!\/|(.*\/)?\.\.\/)[\w./-]*\w$/, 'a relative path without "..", such as operations/backup.yaml'),
    'A Helm template beside watches.yaml or in the chart. Its objects are created and waited for.',
  ),
  cronJob: optional(objectName, 'A CronJob of the release, from which one Job is run.'),
  scale: optional(
    z.strictObject(
      { ...workload, replicas: field.wholeNumber(0).check(z.describe('The replicas until the run ends.')) },
      'a map with kind and replicas',
    ),
    'Scale workloads of the release until the run ends.',
  ),
  restart: optional(z.strictObject(workload, 'a map with kind'), 'A rolling restart of workloads of the release.'),
  timeout: optional(
    field.duration(1, 'a duration above zero'),
    "How long the step may take. By default 1h for apply and cronJob, and otherwise the watch's timeout.",
  ),
};

function hasOneAction({ timeout, ...actions }: Record<string, unknown>): boolean {
  return Object.keys(actions).length === 1;
}

function stepList<Step extends z.ZodMiniType>(step: Step): z.ZodMiniArray<Step> {
  const expected = `a list of 1 to ${MAX_STEPS} steps`;
  return z.array(step, expected).check(z.minLength(1, expected), z.maxLength(MAX_STEPS, expected));
}

const parallelStep = z
  .strictObject(singleStep, 'a step')
  .check(z.refine(hasOneAction, 'exactly one of apply, cronJob, scale and restart'));

const step = z
  .strictObject({ ...singleStep, parallel: optional(stepList(parallelStep), 'Steps that run at once.') }, 'a step')
  .check(z.refine(hasOneAction, 'exactly one of apply, cronJob, scale, restart and parallel'));

const number = z.number('a number');

/** The keywords of JSON Schema that a CRD can hold too. */
const param = z.strictObject(
  {
    type: withDefault(field.oneOf('string', 'integer', 'number', 'boolean', 'array', 'object'), 'string', 'Its type.'),
    description: optional(z.string('text'), 'What it means.'),
    required: withDefault(field.flag, false, 'A run must give it.'),
    default: optional(z.unknown(), 'Its value if a run does not give it.'),
    enum: optional(z.array(z.unknown(), 'a list of values'), 'The allowed values.'),
    pattern: optional(z.string('a regular expression'), 'A regular expression that text must match.'),
    format: optional(z.string('a format, such as date-time'), 'A format that text must have.'),
    minLength: optional(field.wholeNumber(0), 'The least length of text.'),
    maxLength: optional(field.wholeNumber(0), 'The greatest length of text.'),
    minimum: optional(number, 'The least number.'),
    maximum: optional(number, 'The greatest number.'),
    minItems: optional(field.wholeNumber(0), 'The least length of a list.'),
    maxItems: optional(field.wholeNumber(0), 'The greatest length of a list.'),
    items: optional(field.chartValues, 'A JSON Schema for the items of a list.'),
    properties: optional(field.chartValues, 'A JSON Schema for each key of an object.'),
  },
  'a JSON Schema, such as { type: string }',
);

const operation = z
  .strictObject(
    {
      description: optional(z.string('text'), 'What the operation does, for `chartwright operate` and the CRD.'),
      params: withDefault(
        z.record(
          field.matching(/^[A-Za-z]\w{0,62}$/, 'a name of letters, digits and "_"'),
          param,
          'a map of parameters',
        ),
        {},
        'A JSON Schema for each parameter.',
      ),
      steps: stepList(step).check(z.describe('What a run does, in order.')),
      onFailure: withDefault(
        field.oneOf('scaleBack', 'stayDown'),
        'scaleBack',
        'Whether the workloads that a failed run has scaled are scaled back.',
      ),
      before: withDefault(
        z.array(field.oneOf('upgrade', 'chartUpgrade', 'delete'), 'a list, such as [chartUpgrade, delete]'),
        [],
        'The changes that wait for a run to succeed.',
      ),
      after: withDefault(
        z.array(field.oneOf('install', 'upgrade', 'chartUpgrade'), 'a list, such as [install]'),
        [],
        'The changes that are followed by a run, once the release is healthy.',
      ),
      affectsReady: withDefault(
        field.flag,
        true,
        'Whether Ready and a rollout wait for the run that comes after a change.',
      ),
      schedule: optional(field.cronExpression, 'When to start a run, as in a CronJob.'),
      timeZone: withDefault(field.timeZone, 'UTC', 'The time zone of the schedule.'),
      keep: withDefault(field.wholeNumber(1), 10, 'How many finished runs stay, for each resource.'),
    },
    'a map with steps',
  )
  .check(
    z.refine(({ params, before, after, schedule }) => {
      const isTriggered = before.length > 0 || after.length > 0 || schedule !== undefined;
      return !isTriggered || Object.values(params).every((each) => !each.required || each.default !== undefined);
    }, 'a default for each required parameter, since before, after and schedule give none'),
  );

export const operationsSchema = z
  .record(
    field.matching(/^[A-Za-z]([A-Za-z0-9-]{0,28}[A-Za-z0-9])?$/, 'a name of up to 30 letters, digits and "-"'),
    operation,
    'a map of names to operations',
  )
  .check(z.refine((all) => Object.keys(all).length <= MAX_OPERATIONS, `at most ${MAX_OPERATIONS} operations`));

export function toOperations(
  entries: z.output<typeof operationsSchema>,
  watch: { folder: string; timeout: number },
): Operation[] {
  return Object.entries(entries).map(([name, { params, steps, schedule, timeZone, ...settings }]) => ({
    ...settings,
    name,
    params: toParamsSchema(params),
    stages: steps.map(({ parallel, ...single }) =>
      (parallel ?? [single]).map((each) => toStep({ timeout: single.timeout, ...each }, watch.timeout)),
    ),
    schedule: schedule === undefined ? undefined : { schedule, timeZone },
    folder: watch.folder,
  }));
}

function toParamsSchema(params: Record<string, z.output<typeof param>>): Operation['params'] {
  // YAML's integers are read as bigints, which a validator would not take for the numbers in a run.
  const properties = Object.entries(params).map(([name, { required, ...keywords }]) => [
    name,
    mapScalars(keywords as JsonObject, (scalar) => (typeof scalar === 'bigint' ? Number(scalar) : scalar)),
  ]);
  return {
    type: 'object',
    properties: Object.fromEntries(properties) as Record<string, JsonObject>,
    required: Object.keys(params).filter((name) => params[name]?.required && params[name].default === undefined),
  };
}

function toStep(entry: z.output<typeof parallelStep>, watchTimeout: number): OperationStep {
  const { apply, cronJob, scale, restart, timeout } = entry;
  if (scale) return { type: 'scale', ...scale, timeout: timeout ?? watchTimeout };
  if (restart) return { type: 'restart', ...restart, timeout: timeout ?? watchTimeout };
  if (apply) return { type: 'apply', file: apply.replace(/^\.\//, ''), timeout: timeout ?? JOB_TIMEOUT_MS };
  return { type: 'cronJob', kind: 'CronJob', name: cronJob, timeout: timeout ?? JOB_TIMEOUT_MS };
}
