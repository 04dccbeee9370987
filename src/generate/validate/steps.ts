import type { ObjectRef } from '../../api/status.ts';
import { messageOf } from '../../formats/errors.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { healthRuleFor } from '../../objects/health-rules.ts';
import { needsHealthRule } from '../../operations/object-progress.ts';
import { paramsProblemOf } from '../../operations/params.ts';
import { stepsOf } from '../../operations/rules/initial-steps.ts';
import type { ChartLoader } from '../chart-loader.ts';
import type { Api } from '../project/project.ts';
import { render } from '../render.ts';
import { renderStepOffline, stepTemplatesOf } from '../step-templates.ts';

interface StepProblems {
  errors: string[];
  warnings: string[];
}

/** Renders every step of a watch's operations for one release, and looks for the objects that the other steps name. */
export async function checkSteps(
  loader: ChartLoader,
  api: Api,
  request: { release: string; values: JsonObject; kubeVersion?: string },
): Promise<StepProblems> {
  const { watch, chart } = api;
  const problems: StepProblems = { errors: [], warnings: [] };
  const templates = await stepTemplatesOf(api);
  // If the chart itself does not render, that is reported for its sample.
  const objects = await render(loader.helm, { ...request, archive: chart.archive }).catch(() => undefined);
  if (!objects)
    return {
      errors: [],
      warnings: [`the steps of ${watch.kind} were not rendered, because its chart needs a sample that renders`],
    };

  for (const template of templates) {
    const made = await renderStepOffline(loader, template, { ...request, chart }).catch((error: unknown) => {
      problems.errors.push(locate(template.file, messageOf(error)));
      return [];
    });
    for (const object of made) {
      if (!needsHealthRule(object, healthRuleFor(refTo(object), watch.health ?? [], request.release))) continue;
      problems.warnings.push(
        `${template.file} makes a ${object.kind}, and its step waits until that reports Ready or completion. Add a rule for the kind to health in watches.yaml, with "healthy" to say when it is done, or "ignore: true" if it has no status`,
      );
    }
  }
  const refs = objects.map(refTo);
  for (const operation of watch.operations) {
    const problem = paramsProblemOf({ ...operation, params: { ...operation.params, required: [] } });
    if (problem)
      problems.errors.push(`watches.yaml: ${watch.kind}: a default of ${operation.name} is invalid. ${problem}`);
    for (const { name, targets } of stepsOf(operation, request.release, refs)) {
      if (targets?.length === 0)
        problems.warnings.push(
          `the step "${name}" of ${operation.name} matches no object of release ${request.release}`,
        );
    }
  }
  return problems;
}

function refTo({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  return { apiVersion, kind, name: metadata.name };
}

function locate(file: string, message: string): string {
  const cause = message.replace(/\s*\n\s*/g, ' ');
  const [, line = 1] = /\/step\/_[^:\s]+:(\d+)/.exec(cause) ?? [];
  return `${file}:${line}: ${cause}`;
}
