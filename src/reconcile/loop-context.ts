import type { HelmSlot, ReconcileContext, WatchContext } from '../context/context.ts';
import type { Resource } from '../release/resource.ts';
import type { RolloutCoordinator } from '../rollout/coordinator.ts';
import type { StateUpdate } from './rules/next-state.ts';
import type { InputStore } from './store/input-store.ts';

export interface LoopWatchContext extends WatchContext {
  rollout: RolloutCoordinator;
  store: InputStore;
}

/** What only the reconcile loop itself may use. */
export interface LoopContext extends ReconcileContext {
  watchContext: LoopWatchContext;
  /** The only way to change `state`. */
  apply: (update: StateUpdate) => void;
  /** Takes in the API server's answer to our write of the resource. */
  setResource: (resource: Resource) => void;
  /**
   * Reads the resource, unless an answer of the API server has had this spec. For some seconds after its CRD has changed, an
   * open watch still prunes it by the earlier schema, and so drops each field that is new.
   */
  confirmSpec: () => Promise<void>;
  /** Whether the resource is gone or its watch was edited, so that this reconcile must start again. */
  isOutdated: () => boolean;
  /** Waits until a helm process may start. */
  acquireHelmSlot: () => Promise<HelmSlot>;
}
