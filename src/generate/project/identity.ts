import path from 'node:path';
import { messageOf } from '../../formats/errors.ts';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { valueAt } from '../../formats/json.ts';
import { labelOf } from '../names.ts';
import { readText, toYaml } from './files.ts';

export const DEFAULT_DOMAIN = 'example.com';
/** With `-metrics-service` after it, a name must still fit 63 characters. */
export const LONGEST_PROJECT_NAME = 44;

export interface Identity {
  /** Names the namespace and prefixes every object. */
  projectName: string;
  /** Ends the API group of each new kind. */
  domain: string;
}

/** From the file PROJECT, in which Operator SDK keeps the same two keys. */
export async function readIdentity(folder: string): Promise<Identity> {
  try {
    const [project] = parseHelmYaml((await readText(folder, 'PROJECT')) ?? '');
    const [projectName, domain] = ['projectName', 'domain'].map((key) => valueAt(project, [key]));
    return {
      projectName: toProjectName(typeof projectName === 'string' ? projectName : path.basename(path.resolve(folder))),
      domain: typeof domain === 'string' ? domain : DEFAULT_DOMAIN,
    };
  } catch (cause) {
    throw new Error(`PROJECT: ${messageOf(cause)}`, { cause });
  }
}

/** `operator-sdk bundle validate` refuses to run beside a PROJECT without its own layout and version. */
export function identityText(identity: Identity): string {
  return `# Read by chartwright create api, generate and bundle.\n${toYaml({ ...identity, layout: ['helm.sdk.operatorframework.io/v1'], version: '3' })}`;
}

/** A Service's name starts with a letter. */
export function toProjectName(text: string): string {
  return (
    labelOf(
      labelOf(text)
        .replace(/^[^a-z]+/, '')
        .slice(0, LONGEST_PROJECT_NAME),
    ) || 'operator'
  );
}
