import type { ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import { canonicalJson, toPointer } from '../../formats/json.ts';
import { timeSlices } from '../../formats/time-slice.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { deployLabels, type Revision } from '../../helm/revision.ts';
import { loadAllObjects, loadHooks } from '../../objects/manifest.ts';
import type { ActionResult } from '../../release/action.ts';
import type { Payload } from '../../release/desired.ts';
import { changedPaths } from '../../values/changes.ts';

/**
 * Takes over a release that Operator SDK or a person installed, by putting our labels on its latest record. If it already
 * is what we would deploy, the labels get our digests and no upgrade follows. Otherwise they get none, and one does.
 */
export async function adopt(input: ActionInput, { revision }: { revision: Revision }): Promise<ActionResult> {
  const { context, observation } = input;
  const { services, watchContext, author } = context;
  const payload = observation.desired.payload as Payload;
  const record = await services.records.read(revision);
  const render = (): Promise<ReleaseRecord> => watchContext.useChart(payload.chart, () => Renderer.of(input).render());
  let matches: boolean;
  try {
    matches = await needsNoUpgrade({ revision, record }, payload, render);
  } catch (error) {
    return failureResult(await diagnose(input, error, 'UpgradeError'));
  }
  const inputs = matches ? observation.desired.inputs : undefined;
  await services.records.relabel(revision, deployLabels(author, { number: revision.number, inputs }));
  const message = `Took over revision ${revision.number}, which ${matches ? 'matches' : 'differs from'} the spec and chart`;
  return { outcome: 'success', events: [{ type: 'Normal', reason: 'Adopted', message }] };
}

/** A release record does not hold the chart's subcharts, so only rendering the chart can tell whether anything differs. */
export async function needsNoUpgrade(
  { revision, record }: { revision: Revision; record: ReleaseRecord },
  { chart, values }: Payload,
  render: () => Promise<ReleaseRecord>,
): Promise<boolean> {
  if (revision.status !== 'deployed' || record.chart.metadata.version !== chart.version) return false;
  const rendered = await render();
  const differences = await differingPaths(record, rendered);
  const hasSameInputs =
    canonicalJson(record.config ?? {}) === canonicalJson(values) && filesOf(record) === filesOf(rendered);
  // Operator SDK does not upgrade when a changed given shows in no object, so its record may hold older inputs. Then the
  // objects and hooks must be exactly equal, since a real change could hide in a hook or in a random field.
  if (!hasSameInputs)
    return differences.length === 0 && changedPaths(await loadHooks(record), await loadHooks(rendered)).length === 0;
  if (differences.length === 0) return true;
  // A field that differs between two renders of the same inputs is random, like a generated password.
  const random = new Set(await differingPaths(rendered, await render()));
  return differences.every((path) => random.has(path));
}

async function differingPaths(left: ReleaseRecord, right: ReleaseRecord): Promise<string[]> {
  const yieldIfDue = timeSlices();
  const [before, after] = [await loadAllObjects(left.manifest), await loadAllObjects(right.manifest)];
  const paths: string[] = [];
  for (let index = 0; index < Math.max(before.length, after.length); index++) {
    await yieldIfDue();
    for (const path of changedPaths(before[index], after[index])) paths.push(toPointer([index, ...path]));
  }
  return paths;
}

/** The chart's own files, without the timestamps that Helm 4 adds. values.yaml is left out, because Helm rewrites it. */
function filesOf({ chart: { templates, files } }: ReleaseRecord): string {
  const all = [...(templates ?? []), ...(files ?? [])];
  return canonicalJson(Object.fromEntries(all.map(({ name, data }) => [name, data ?? ''])));
}
