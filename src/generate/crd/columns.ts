import { synonymsOf } from '../../watches/expose.ts';
import type { Watch } from '../../watches/watch.ts';

interface PrinterColumn {
  name: string;
  type: string;
  jsonPath: string;
}

/** The columns of `kubectl get`. */
export function printerColumnsOf(watch: Watch): PrinterColumn[] {
  return [
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Available', type: 'string', jsonPath: '.status.conditions[?(@.type=="Available")].status' },
    { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: 'Chart Version', type: 'string', jsonPath: '.status.deployedRelease.chartVersion' },
    { name: 'Revision', type: 'integer', jsonPath: '.status.deployedRelease.revision' },
    // A column of the type string prints a value of any type.
    ...watch.columns.map((path) => ({
      name: path.slice(1).join(' '),
      type: 'string',
      jsonPath: jsonPathOf(path, watch),
    })),
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ];
}

/** kubectl prints headings in capitals. */
export function repeatedColumnWarnings(watch: Watch): string[] {
  const headings = printerColumnsOf(watch).map(({ name }) => name.toUpperCase());
  const repeated = new Set(headings.filter((heading, index) => headings.indexOf(heading) < index));
  return [...repeated].map((heading) => `columns: kubectl get would show more than one column named ${heading}`);
}

function jsonPathOf([root, key = '', ...rest]: string[], { expose }: Watch): string {
  const inner = rest.map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${step}`)).join('');
  if (root === 'outputs') return `.status.outputs.${key}${inner}`;
  const names = synonymsOf(key, expose);
  // The API server prints the first of these that the resource has.
  return names.length > 1 ? `.spec['${names.join("','")}']${inner}` : `.spec.${key}${inner}`;
}
