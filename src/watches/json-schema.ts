import * as z from 'zod/mini';
import type { JsonObject } from '../formats/json.ts';
import { labelValue, sdkText, versionRange } from './fields.ts';
import { watchSchema } from './schema.ts';

/** The JSON Schema of watches.yaml, for editors. */
export function watchesJsonSchema(): JsonObject {
  const schema = z.toJSONSchema(z.array(watchSchema), {
    target: 'draft-7',
    io: 'input',
    // The loader turns unquoted numbers and booleans into text in these places.
    override({ zodSchema, jsonSchema }) {
      if (zodSchema === sdkText || zodSchema === labelValue) jsonSchema.type = ['string', 'number', 'boolean'];
      if (zodSchema === versionRange) jsonSchema.type = ['string', 'number'];
    },
  });
  return { title: 'Chartwright watches', ...(schema as JsonObject) };
}
