// Applies a watch's `health` rules, which replace the built-in ones of health.ts.
import type { ObjectRef } from '../api/status.ts';
import { digestOf, type Json } from '../formats/json.ts';
import { pathOf, type KubeObject } from '../kube/object.ts';
import type { HealthRule } from '../watches/health-rules.ts';
import { isOneOf } from '../watches/kinds.ts';
import { pendingChangeOf } from './health.ts';
import type { ObjectContext, ObjectReport, RuleResult } from './tracked-object.ts';

/** The report with the health that the first matching rule gives. The object is read only when it has changed. */
export async function withHealthRule(
  report: ObjectReport,
  rules: HealthRule[],
  { release, client, discovery, yieldIfDue }: ObjectContext,
): Promise<ObjectReport> {
  const { ref, summary, ruleResult: known } = report.object;
  const rule = healthRuleFor(ref, rules, release.name);
  if (rule?.ignore) return { ...report, healthProblem: undefined, outdatedPods: undefined };
  if (!rule || !summary) return report;

  const readFrom = digestOf([rule, summary.resourceVersion]);
  let ruleResult = known?.readFrom === readFrom ? known : undefined;
  if (!ruleResult) {
    const resource = await discovery.find(ref);
    const live = report.read ? report.read.live : resource && (await client.get(pathOf(resource, ref)));
    if (!live) return { ...report, healthProblem: 'does not exist' };
    await yieldIfDue();
    ruleResult = { readFrom, ...(await judge(live, rule)) };
  }
  const { healthProblem, hasFailed } = ruleResult;
  const object = { ...report.object, ruleResult };
  if (!hasFailed && rule.healthy === undefined) return { ...report, object };
  return { ...report, object, healthProblem, hasFailed, outdatedPods: healthProblem ? report.outdatedPods : undefined };
}

export function healthRuleFor(ref: ObjectRef, rules: HealthRule[], release: string): HealthRule | undefined {
  return rules.find(
    ({ kind, name }) => isOneOf(ref, [kind]) && (name?.replaceAll('{release}', release) ?? ref.name) === ref.name,
  );
}

/** A status that describes an earlier generation says nothing about this one, whatever the rule. */
export async function judge(object: KubeObject, rule: HealthRule): Promise<Omit<RuleResult, 'readFrom'>> {
  const { evaluateCondition } = await import('../formats/cel.ts');
  const evaluate = (expression: string): ReturnType<typeof evaluateCondition> =>
    evaluateCondition(expression, object as unknown as Json);
  const pending = pendingChangeOf(object);
  if (pending) return { healthProblem: pending };
  if (rule.failed !== undefined && evaluate(rule.failed) === true)
    return { healthProblem: `has failed: ${rule.failed.trim()}`, hasFailed: true };
  if (rule.healthy === undefined) return {};
  const result = evaluate(rule.healthy);
  if (result === true) return {};
  const cause = result === false ? '' : ` (${result.error})`;
  return { healthProblem: `does not yet meet ${rule.healthy.trim()}${cause}` };
}
