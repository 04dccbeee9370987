import { isJsonObject, valueAt, type Json } from '../formats/json.ts';
import { namesOfField, type ExposedFields, type FieldSchema } from '../watches/expose.ts';

/** Every preset, every value of an enum, and both values of every boolean, each as a field's name and whole value. */
export function choicesOf(fields: ExposedFields, spec: unknown): [string, Json][] {
  return Object.entries(fields).flatMap(([name, field]) => {
    const used = namesOfField(name, field).find((each) => valueAt(spec, [each]) !== undefined) ?? name;
    return variantsOf(field.schema, valueAt(spec, [used]) ?? field.default).map((each): [string, Json] => [used, each]);
  });
}

/** The rest of `present` stays, because the chart may need it to render the choice. */
function variantsOf(schema: FieldSchema, present: Json | undefined): Json[] {
  const { type, items, properties, additionalProperties } = schema;
  if (schema.enum) return schema.enum;
  if (type === 'boolean') return [true, false];
  if (items) return variantsOf(items, Array.isArray(present) ? present[0] : undefined).map((each) => [each]);
  const map = isJsonObject(present) ? present : {};
  const [anyKey = 'sample'] = Object.keys(map);
  const members = properties ?? (additionalProperties ? { [anyKey]: additionalProperties } : {});
  return Object.entries(members).flatMap(([key, inner]) =>
    variantsOf(inner, valueAt(map, [key])).map((each) => ({ ...map, [key]: each })),
  );
}
