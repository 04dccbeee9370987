import { fromPointer, type JsonPath } from '../../formats/json.ts';

export interface Complaint {
  /** Whether the values break the schema, or the schema breaks the rules of JSON Schema. */
  about: 'values' | 'schema';
  subchart?: string;
  /** Starts with the subchart, if there is one. */
  path: JsonPath;
  cause: string;
}

/** Helm lists a schema's complaints under each chart's name: by JSON pointer in newer versions, by dotted path in older. */
export function complaintsIn(message: string, chartName: string): Complaint[] | undefined {
  if (!message.startsWith("values don't meet the specifications")) return undefined;
  const complaints: Complaint[] = [];
  let section: Pick<Complaint, 'about' | 'subchart'> = { about: 'values' };
  for (const line of message.split('\n')) {
    const heading = /^(\S+):$/.exec(line)?.[1];
    if (heading) section = { about: 'values', subchart: heading === chartName ? undefined : heading };
    if (line.includes('is not valid against metaschema')) section.about = 'schema';
    const [, pointer, dotted, cause] = /^ *- (?:at '(.*?)'|(\S+)): (.*)/.exec(line) ?? [];
    if (!cause) continue;
    const steps = pointer === undefined ? (dotted?.replace('(root)', '').split('.') ?? []) : fromPointer(pointer);
    const extra = /^additional propert\w+ '?([^' ]+)/i.exec(cause)?.slice(1) ?? [];
    complaints.push({ ...section, path: [section.subchart ?? '', ...steps, ...extra].filter(Boolean), cause });
  }
  return complaints.length > 0 ? complaints : undefined;
}
