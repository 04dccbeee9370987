import { setMember, toPointer, valueAt, type JsonObject, type JsonPath } from '../formats/json.ts';
import type { KubeObject } from '../kube/object.ts';
import type { FieldDiff } from './drift.ts';

/** The API server refuses a JSON patch of more than 10,000 operations, and is slow well before that. */
const MAX_OPERATIONS = 500;

/** The JSON patch that removes the differences from the live object. */
export function operationsFor(diffs: FieldDiff[], live: KubeObject): object[] {
  const steps = diffs.length > MAX_OPERATIONS ? asWholeFields(diffs, live) : diffs;
  return steps.map(({ op, path, value }) => ({ op, path: toPointer(path), value }));
}

/** The same patch, made to fail if the object has changed since it was read and the patch could then do harm. */
export function guardedOperationsFor(diffs: FieldDiff[], live: KubeObject): object[] {
  const reliesOnRead =
    diffs.length > MAX_OPERATIONS || diffs.some(({ path }) => path.some((step) => typeof step === 'number'));
  const guard = { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion };
  return [...(reliesOnRead ? [guard] : []), ...operationsFor(diffs, live)];
}

/** One operation for each top-level field that differs, such as `data`, with the value that it has after the repair. */
function asWholeFields(diffs: FieldDiff[], live: KubeObject): FieldDiff[] {
  const { labels, annotations } = live.metadata;
  const repaired = structuredClone({ ...live, metadata: { labels, annotations } });
  const fields = new Map<string, JsonPath>();
  for (const { op, path, value } of diffs) {
    const [parent, step] = [valueAt(repaired, path.slice(0, -1)), path.at(-1) as string | number];
    if (op === 'add' && Array.isArray(parent)) parent.splice(step as number, 0, value);
    else if (op === 'remove') delete (parent as JsonObject)[step];
    else setMember(parent as JsonObject, String(step), value);
    const field = path.slice(0, path[0] === 'metadata' ? 2 : 1);
    fields.set(field.join(), field);
  }
  return [...fields.values()].map((path) => ({ op: 'add', path, value: valueAt(repaired, path) ?? null }));
}
