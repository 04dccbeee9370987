import type { ObjectRef } from '../../api/status.ts';
import type { Revision } from '../../helm/revision.ts';
import type { RunSummary, ScaledDownRecord, Tests } from '../../release/feature-facts.ts';
import type { Operation } from '../../watches/operations.ts';

export type OperationAction =
  /** Create the next object of the chart's tests. */
  | { type: 'start-test'; test: Tests & { state: 'due' } }
  /** Record that the chart's tests have passed. */
  | { type: 'mark-tested'; revision: Revision; disposable: ObjectRef[] }
  /** Create runs. With `follow`, also clear that revision's label, which lists the `after` operations that are due. */
  | { type: 'create-runs'; runs: NewRun[]; follow?: Revision }
  /** Give a pending run its turn. It takes over the workloads that the failed run `continues` left scaled down. */
  | { type: 'start-run'; run: RunSummary; operation: Operation; revision: Revision; continues?: RunSummary }
  /** Put recorded workloads into the status of the failed `run`. Without one, create a run of that `name` first. */
  | { type: 'keep-down'; record: ScaledDownRecord; name: string; run?: RunSummary }
  /** Delete finished runs to keep within `keep`. */
  | { type: 'prune-runs'; runs: RunSummary[] };

/** A run that a trigger asks for. */
export interface NewRun {
  name: string;
  operation: string;
  trigger: string;
}
