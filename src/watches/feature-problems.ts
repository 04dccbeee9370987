import { messageOf } from '../formats/errors.ts';
import { isJsonObject, type Json, type JsonPath } from '../formats/json.ts';
import { findExposeProblems } from './expose-problems.ts';
import { compilePattern, type FieldError } from './field-errors.ts';
import type { HealthRule } from './health-rules.ts';
import { moveValues } from './moves.ts';
import type { Watch } from './watch.ts';

/** The keywords of JSON Schema that the validator lacks. To ignore one would let through what it should refuse. */
const UNSUPPORTED = /^(\$\w*[rR]ef|if|contains|prefixItems|patternProperties|propertyNames|dependen|unevaluated)/;

/** The checks of a watch that its schema cannot make. */
export async function findFeatureProblems(watch: Watch): Promise<FieldError[]> {
  const { expose, secretRefs, operations, health } = watch;
  return [
    ...(['defaultValues', 'fixedValues'] as const).flatMap((key) => findMoveConflict(watch, key)),
    ...(expose ? findExposeProblems(expose, secretRefs) : []),
    ...operations.flatMap(({ name, params }) => findParamProblems(params.properties, ['operations', name, 'params'])),
    ...(health ? await findHealthProblems(health) : []),
  ];
}

function findMoveConflict(watch: Watch, key: 'defaultValues' | 'fixedValues'): FieldError[] {
  try {
    for (const { to } of watch.upgrades) moveValues(watch[key], watch.upgrades, to);
    return [];
  } catch (error) {
    return [{ path: [key], message: messageOf(error) }];
  }
}

/** `schemas` is a map or a list of schemas. */
function findParamProblems(schemas: Json, parent: JsonPath): FieldError[] {
  return Object.entries(schemas ?? {}).flatMap(([name, schema]: [string, Json]) =>
    Object.entries(isJsonObject(schema) ? schema : {}).flatMap(([keyword, value]) => {
      const path = [...parent, name, keyword];
      if (UNSUPPORTED.test(keyword) || (keyword === 'items' && Array.isArray(value)))
        return { path, message: 'a parameter takes only what the schema of a CRD can hold' };
      if (['properties', 'allOf', 'anyOf', 'oneOf'].includes(keyword)) return findParamProblems(value, path);
      if (['items', 'additionalProperties', 'not'].includes(keyword))
        return findParamProblems({ [keyword]: value }, [...parent, name]);
      const compiled = keyword === 'pattern' && compilePattern(value as string, 'params');
      return typeof compiled === 'string' ? { path, message: compiled } : [];
    }),
  );
}

async function findHealthProblems(rules: HealthRule[]): Promise<FieldError[]> {
  // The library takes memory, so it is loaded only for a watch that needs it.
  const { conditionProblemOf } = await import('../formats/cel.ts');
  return rules.flatMap((rule, index) =>
    (['healthy', 'failed'] as const).flatMap((key) => {
      const problem = rule[key] === undefined ? undefined : conditionProblemOf(rule[key]);
      return problem ? { path: ['health', index, key], message: `expected a condition in CEL: ${problem}` } : [];
    }),
  );
}
