import { isJsonObject, type Json } from '../../formats/json.ts';
import { templatesOf, type ChartContents } from '../contents.ts';
import { describeValues } from './comments.ts';
import { shapeOfJsonSchema } from './json-schema.ts';
import { ANYTHING, ShapeAlgebra, type Shape } from './shape.ts';

/** The shape of a CR's spec: the chart's schema, its subcharts', and what values.yaml and the templates add. */
export function shapeOfValues(chart: ChartContents, secretRefs: string[][] = []): Shape {
  return secretRefs.reduce(admitReference, shapeOfChart(chart, new ShapeAlgebra()));
}

function shapeOfChart(chart: ChartContents, algebra: ShapeAlgebra): Shape {
  const subcharts = chart.subcharts
    .filter((subchart) => subchart.chart.metadata.type !== 'library')
    .map(({ key, chart: subchart }): [string, Shape] => [key, shapeOfChart(subchart, algebra)]);
  return [
    chart.schema === undefined ? ANYTHING : shapeOfJsonSchema(chart.schema),
    shapeOfDefaults(chart),
    { description: chart.metadata.description, properties: new Map(subcharts) },
  ].reduce(algebra.both);
}

/**
 * A default says little about a type: `tag: ""` takes 1.2, and `annotations: {}` often takes a template. So a key gets
 * a type only when every use of it in the templates would fail with another.
 */
function shapeOfDefaults(chart: ChartContents): Shape {
  const descriptions = describeValues(chart.files.get('values.yaml') ?? '');
  const uses = usesOfValues(chart.schema === undefined ? templatesOf(chart) : []);

  function shapeOf(value: Json, path: string): Shape {
    const fallback = ['boolean', 'number'].includes(typeof value) ? `Chart default: ${JSON.stringify(value)}` : '';
    const description = [descriptions.get(path), fallback].filter(Boolean).join('\n') || undefined;
    const use = [...(uses.get(path) ?? [])].join();
    if (typeof value === 'number' && use === 'count')
      return { description, types: ['integer', 'string'], pattern: COUNT_PATTERN };
    if (!isJsonObject(value)) return { description };
    const children = Object.entries(value).map(([key, child]): [string, Shape] => [
      key,
      shapeOf(child, path ? `${path}.${key}` : key),
    ]);
    return { description, types: use === 'parent' ? ['object'] : undefined, properties: new Map(children) };
  }

  return shapeOf(chart.values, '');
}

/** Text that is printed bare, and so is read back as a whole number or as nothing. */
export const COUNT_PATTERN = '^ *([+-]?[0-9][0-9_.eE+]*|null|~)? *$';
const USE = /^ {2}(?:replicas|minReplicas|maxReplicas): \{\{ *\.Values\.([\w.]+) *\}\}\r?$|\.Values\.([\w.]+)/gm;

/** `parent`: a field of it is read. `count`: it is printed as a replica count. `whole`: anything else. */
function usesOfValues(templates: string[]): Map<string, Set<'parent' | 'count' | 'whole'>> {
  const uses = new Map<string, Set<'parent' | 'count' | 'whole'>>();
  for (const [, count, other] of templates.flatMap((template) => [...template.matchAll(USE)])) {
    const steps = (count ?? other ?? '').split('.');
    for (let length = 1; length <= steps.length; length++) {
      const path = steps.slice(0, length).join('.');
      uses.set(path, (uses.get(path) ?? new Set()).add(length < steps.length ? 'parent' : count ? 'count' : 'whole'));
    }
  }
  return uses;
}

const REFERENCE_HINT = 'Also takes valueFrom, with a secretKeyRef or a configMapKeyRef.';

function admitReference(shape: Shape, [step, ...rest]: string[]): Shape {
  if (step === undefined) return { description: [shape.description, REFERENCE_HINT].filter(Boolean).join('\n') };
  const properties = [...(shape.properties ?? [])].map(([key, child]): [string, Shape] => [
    key,
    step === '*' || step === key ? admitReference(child, rest) : child,
  ]);
  return {
    ...shape,
    properties: new Map(properties),
    others: shape.others && admitReference(shape.others, rest),
    items: shape.items && /^(\*|\d+)$/.test(step) ? admitReference(shape.items, rest) : shape.items,
  };
}
