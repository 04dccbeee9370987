import type { StepStatus } from '../../api/runs.ts';
import type { ObjectRef } from '../../api/status.ts';
import type { Operation, OperationStep } from '../../watches/operations.ts';

/** The steps that a run starts with. `objects` are those of the release. A step that matches none has no targets. */
export function stepsOf({ stages }: Operation, release: string, objects: ObjectRef[]): StepStatus[] {
  return stages.flatMap((steps, stage) =>
    steps.map((step): StepStatus => {
      const common = {
        phase: 'Pending',
        type: step.type,
        stage,
        timeoutSeconds: Math.ceil(step.timeout / 1000),
      } as const;
      if (step.type === 'apply') return { name: `apply ${step.file.split('/').at(-1)}`, ...common, file: step.file };
      const name = step.name?.replaceAll('{release}', release);
      const words = step.type === 'cronJob' ? [step.type, name] : [step.type, step.kind, name];
      return {
        name: words.filter(Boolean).join(' '),
        ...common,
        replicas: step.replicas,
        targets: targetsOf({ ...step, name }, objects),
      };
    }),
  );
}

/** Charts differ in how they prefix names, so the end of a name is enough if only one object has it. */
function targetsOf({ kind, name }: Exclude<OperationStep, { type: 'apply' }>, objects: ObjectRef[]): ObjectRef[] {
  const ofKind = objects.filter((object) => object.kind.toLowerCase() === kind.toLowerCase());
  if (name === undefined) return ofKind;
  const exact = ofKind.filter((object) => object.name === name);
  const similar = ofKind.filter((object) => object.name.endsWith(`-${name}`));
  return exact.length === 0 && similar.length === 1 ? similar : exact;
}
