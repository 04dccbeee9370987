// Turns a Kubernetes object into a Helm template. Only what `action` marks is evaluated. All other text stays text.

import { randomUUID } from 'node:crypto';
import { mapScalars, type Json } from '../../formats/json.ts';
import { escapeForGoYaml } from '../../formats/helm-yaml.ts';
import { toYaml } from '../project/files.ts';

/** It is random, so that no text in a manifest can be taken for an action. */
const MARK = `action${randomUUID().replaceAll('-', '')}`;
const MARKED = new RegExp(`(- )?${MARK}([0-9a-f]*)`, 'g');
/** Helm deletes `<no value>` from what it renders, and trims the white space at the end of a document. */
const CHANGED_BY_HELM = /<no value>|\n\s+$|[^\S\n]\n?$/;

/**
 * Returns a string that `templateOf` replaces by `text`. A text that starts with `{{-`, such as `{{- if … }}`, stands
 * in a list, where it takes the place of a whole item.
 */
export function action(text: string): string {
  return `${MARK}${Buffer.from(text).toString('hex')}`;
}

export function templateOf(object: object): string {
  const quoted = mapScalars(object as Json, (scalar) =>
    typeof scalar === 'string' && CHANGED_BY_HELM.test(scalar)
      ? action(escapeActions(escapeForGoYaml(JSON.stringify(scalar)).replaceAll('<', '\\u003c')))
      : scalar,
  );
  return escapeActions(toYaml(quoted)).replace(MARKED, (_, dash: string | undefined, hex: string) => {
    const text = Buffer.from(hex, 'hex').toString();
    return text.startsWith('{{-') ? text : `${dash ?? ''}${text}`;
  });
}

function escapeActions(text: string): string {
  return text.replaceAll('{{', '{{ "{{" }}');
}
