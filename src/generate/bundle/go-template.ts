// Turns a Kubernetes object into a Helm template. Only what `goTemplate` marks is evaluated. All other text stays text.

import { randomUUID } from 'node:crypto';
import { mapScalars, type Json } from '../../formats/json.ts';
import { escapeForGoYaml } from '../../formats/helm-yaml.ts';
import { toYaml } from '../project/files.ts';

/** Helm deletes `<no value>` from what it renders, and trims the white space at the end of a document. */
const CHANGED_BY_HELM = /<no value>|\n\s+$|[^\S\n]\n?$/;

/**
 * Returns a value that `templateOf` replaces by `text`. It is a symbol, because no manifest can hold one. A text that
 * starts with `{{-`, such as `{{- if … }}`, stands in a list, where it takes the place of a whole item.
 */
export function goTemplate(text: string): symbol {
  return Symbol(text);
}

export function templateOf(object: object): string {
  // It is random, so that no text in a manifest can be taken for it.
  const mark = `mark${randomUUID().replaceAll('-', '')}`;
  const texts: string[] = [];
  const markFor = (text = ''): string => `${mark}${texts.push(text) - 1}`;
  const marked = mapScalars(object as Json, (scalar: Json | symbol) => {
    if (typeof scalar === 'symbol') return markFor(scalar.description);
    return typeof scalar === 'string' && CHANGED_BY_HELM.test(scalar)
      ? markFor(escapeActions(escapeForGoYaml(JSON.stringify(scalar)).replaceAll('<', '\\u003c')))
      : scalar;
  });
  const marks = new RegExp(`(- )?${mark}(\\d+)`, 'g');
  return escapeActions(toYaml(marked)).replace(marks, (_, dash: string | undefined, index: string) => {
    const text = texts[Number(index)] as string;
    return text.startsWith('{{-') ? text : `${dash ?? ''}${text}`;
  });
}

function escapeActions(text: string): string {
  return text.replaceAll('{{', '{{ "{{" }}');
}
