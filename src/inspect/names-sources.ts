import { leavesOf, type Json } from '../formats/json.ts';
import { readControls } from '../reconcile/controls.ts';
import type { Resource } from '../reconcile/resource.ts';

/** Whether the resource may take values from a Secret or ConfigMap, under whichever watch. */
export function namesSources({ metadata, spec }: Resource): boolean {
  return (
    readControls(metadata.annotations).valuesFrom.length > 0 ||
    [...leavesOf((spec ?? {}) as Json)].some(([path]) => path.includes('valueFrom'))
  );
}
