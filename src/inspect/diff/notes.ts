import type { Wait } from '../../api/reasons.ts';
import { parseRange } from '../../formats/version-range.ts';
import type { PreviewedRecord } from '../../helm/commands.ts';
import { describe, hooksIn } from '../../objects/manifest.ts';
import { isMadeFrom } from '../../release/desired.ts';
import { targetKeyOf } from '../../rollout/target.ts';
import { describeUnmatchedPatches } from '../../watches/patches.ts';
import type { ProposedRelease } from './observe-proposed.ts';

const STORE_ADVICE = 'Set --operator-namespace to read the copy that the operator has stored';

/** Says why a release would stay as it is. Throws if the cause is an error, or if a change is due that cannot be shown. */
export function waitNotes(observed: ProposedRelease, wait: Wait | undefined): string[] {
  const { good, observation } = observed;
  const { desired, annotations, watch } = observation;
  const isUnchanged = good !== undefined && isMadeFrom(good, desired.inputs);
  if (!wait) return pinNotes(observed);
  if (wait.reason === 'Paused' || wait.reason === 'HeldAtRevision')
    return [`${wait.message}${isUnchanged ? '' : '. A change waits for that to end'}`];
  if (wait.reason === 'RolloutHalted') {
    if (isUnchanged) return [wait.message];
    throw new Error(
      `Its change cannot be shown: it would be made on the last good chart and values, which this project no longer holds. ${STORE_ADVICE}. ${wait.message}`,
    );
  }
  // The operator has a copy of the local chart that this resource is pinned to, but the project's folder has moved on.
  const pin = annotations.chartVersion;
  const isPinnedToCopy = wait.reason === 'ChartUnavailable' && 'path' in watch.source && pin !== undefined;
  if (!isPinnedToCopy || !good?.inputs || !parseRange(pin)?.includes(good.inputs.chartVersion))
    throw new Error(wait.message);
  if (isUnchanged) return pinNotes(observed);
  throw new Error(
    `It is pinned to chart version ${pin}, whose files are not at hand, so its change cannot be shown. ${STORE_ADVICE}`,
  );
}

/** Says what the changed objects alone do not show about an install or an upgrade. */
export function changeNotes(observed: ProposedRelease, after: PreviewedRecord): string[] {
  const { good, observation } = observed;
  const { watch, annotations, desired, history, failures, ownership, rollout } = observation;
  const verb = good ? 'upgrade' : 'install';
  const hooks = hooksIn(after).filter(({ metadata }) => metadata.annotations?.['helm.sh/hook']?.includes(`-${verb}`));
  const appliesCrds =
    desired.payload?.chart.hasCrds && watch.crds !== 'skip' && good?.inputs?.chart !== desired.inputs?.chart;
  const isNewTarget = good?.inputs && desired.inputs && targetKeyOf(good.inputs) !== targetKeyOf(desired.inputs);
  const latest = history.at(-1);
  const notes = [
    desired.wait?.message,
    !!observation.next.path?.stops.length &&
      `This is a stop on the way to ${observation.next.path.to}. The later upgrades are not shown`,
    describeUnmatchedPatches(after.unmatchedPatches),
    ownership.type === 'ours' &&
      good?.origin === 'foreign' &&
      `Revision ${good.number} was made by hand, and is replaced`,
    good && latest !== good && `Revision ${latest?.number} is ${latest?.status}, so the last good one is compared`,
    failures.deploy && `The operator has tried this already, and failed: ${failures.deploy.message}`,
    rollout.staged && isNewTarget && 'It waits for its turn in the staged rollout',
    annotations.dependsOn.length > 0 &&
      `It needs these to be Ready first: ${annotations.dependsOn.map(({ kind, name }) => `${kind}/${name}`).join(', ')}`,
    annotations.verbs[verb].hooks &&
      hooks.length > 0 &&
      `Hooks that run: ${hooks.map((hook) => describe({ ...hook, name: hook.metadata.name })).join(', ')}`,
    !!observation.own?.notGenerated.length &&
      `These generated values are not stored yet, so they appear changed here. A release keeps a password that it has: ${observation.own.notGenerated.map(({ path }) => path.join('.')).join(', ')}`,
    appliesCrds && "The chart's crds/ folder is applied too, and is not compared here",
  ];
  return [...pinNotes(observed), ...notes.filter((note) => typeof note === 'string')];
}

function pinNotes({ observation: { annotations, desired, target } }: ProposedRelease): string[] {
  const pin = annotations.chartVersion;
  if (pin === undefined || !target.chart || target.chart.digest === desired.inputs?.chart) return [];
  return [`Pinned to chart version ${pin}, so it does not get ${target.chart.version}`];
}
