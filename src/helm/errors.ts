import type { KubeObject } from '../kube/object.ts';

/** A failed run of helm. The message is helm's own and may quote secrets, so mask it before showing it. */
export class HelmError extends Error {
  /** The Secrets that the chart's templates have looked up, and that the message may quote. */
  lookedUp: KubeObject[] = [];
}

/** Helm was stopped because the chart and values need more time, memory or output than they may have. */
export class LimitExceeded extends HelmError {}

/** Helm was stopped for a reason that has nothing to do with the chart and values, so a later try may succeed. */
export class HelmStopped extends HelmError {}

export class ManifestTooLarge extends LimitExceeded {
  constructor(limitMib: number) {
    super(
      `The chart, these values and what they render are larger than the limit of ${limitMib} MiB. Make the objects smaller or fewer`,
    );
  }
}
