import { watchesJsonSchema } from '../../watches/json-schema.ts';

/** A copy beside watches.yaml, so that editors need no URL and no path to the installed package. */
export const SCHEMA_FILE = 'watches.schema.json';

export function schemaText(): string {
  return `${JSON.stringify(watchesJsonSchema(), null, 2)}\n`;
}
