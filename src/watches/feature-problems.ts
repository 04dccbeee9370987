import { messageOf } from '../formats/errors.ts';
import { isJsonObject, type Json, type JsonPath } from '../formats/json.ts';
import { findExposeProblems, isExposedPath } from './expose-problems.ts';
import { specSchemaOf } from './expose.ts';
import { compilePattern, type FieldError } from './field-errors.ts';
import type { HealthRule } from './health-rules.ts';
import { moveValues } from './moves.ts';
import { findOutputProblems } from './outputs.ts';
import type { Watch } from './watch.ts';

/** The keywords of JSON Schema that the validator lacks. To ignore one would let through what it should refuse. */
const UNSUPPORTED = /^(\$\w*[rR]ef|if|contains|prefixItems|patternProperties|propertyNames|dependen|unevaluated)/;

/** The checks of a watch that its schema cannot make. */
export async function findFeatureProblems(watch: Watch): Promise<FieldError[]> {
  const { operations, health } = watch;
  return [
    ...(['defaultValues', 'fixedValues'] as const).flatMap((key) => findMoveConflict(watch, key)),
    ...findExposeProblems(watch),
    ...findOutputProblems(watch.outputs),
    ...findColumnProblems(watch),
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

function findColumnProblems({ columns, expose, secretRefs, outputs, functions }: Watch): FieldError[] {
  const problemOf = ([root, ...steps]: string[]): string | undefined => {
    const [key = ''] = steps;
    if (root === 'outputs')
      return Object.hasOwn(outputs, key) || functions?.status ? undefined : `the watch has no output ${key}`;
    if (expose && !isExposedPath(specSchemaOf(expose), steps)) return `${steps.join('.')} is not an exposed field`;
    const overlaps = (secret: string[]): boolean => secret.every((step, at) => ['*', steps[at] ?? step].includes(step));
    return secretRefs.some(overlaps) ? 'would print a value that secretRefs lists' : undefined;
  };
  return columns.flatMap((column, index) => {
    const message = problemOf(column);
    return message ? { path: ['columns', index], message } : [];
  });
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
