// Helm's own `--timeout` applies only to hooks, and nothing in Helm limits the rendering of templates. This file does.
// Until helm has written the new revision's record it has changed nothing, so stopping it before then is harmless.

import { processStateOf } from '../binaries/process-state.ts';
import { LONG_RUN_CPU_MS, type Slot } from '../controller/helm-slots.ts';
import { Interrupted } from '../controller/reconciler.ts';
import { formatDuration } from '../formats/duration.ts';
import type { GuardedAccess } from '../guard/helm-access.ts';
import type { HelmProcess } from '../helm/binary.ts';
import type { Invocation } from '../helm/commands.ts';
import { HelmStopped, LimitExceeded } from '../helm/errors.ts';
import type { Capabilities } from '../helm/template.ts';
import type { ActionInput } from './action-input.ts';
import type { Services } from './context.ts';

const SAMPLE_MS = 100;
/** An ordinary render is over by now, and is left to finish even if the spec has changed meanwhile. */
const SLOW_RENDER_MS = 2000;
/** How much longer than `timeout` helm may wait for the API server. It waits this long for a chart's CRDs by itself. */
const API_GRACE_MS = 60_000;

export type LimitedInvocation = Invocation & { timeout: number; serverSide: boolean };

/** When to stop a helm process that has not finished rendering. */
interface RenderLimits {
  timeout: number;
  isOutdated: () => boolean;
  slot?: Pick<Slot, 'onSpawn'>;
}

/** Runs a helm command. If it has not finished rendering, it is stopped at the watch's `timeout`, or when its inputs change. */
export function runHelm<Result>(
  input: ActionInput,
  access: GuardedAccess,
  run: (invocation: LimitedInvocation) => Promise<Result>,
): Promise<Result> {
  const { context, observation, slot } = input;
  const { timeout, serverSideApply: serverSide } = observation.watch;
  return withRenderLimits({ timeout, slot, isOutdated: () => hasNewerInputs(input) }, access, (onSpawn) =>
    run({
      release: context.release,
      access,
      signal: slot?.signal,
      changedAt: slot?.changedAt(),
      onSpawn,
      timeout,
      serverSide,
    }),
  );
}

export async function withRenderLimits<Result>(
  limits: RenderLimits,
  access: GuardedAccess,
  run: (onSpawn: (helm: HelmProcess) => void) => Promise<Result>,
): Promise<Result> {
  let sampler: NodeJS.Timeout | undefined;
  const onSpawn = (helm: HelmProcess): void => {
    limits.slot?.onSpawn(helm.pid);
    const startedAt = performance.now();
    clearInterval(sampler);
    sampler = setInterval(() => {
      if (access.mayWrite) return clearInterval(sampler);
      const reason = reasonToStop(limits, helm, performance.now() - startedAt);
      if (reason) helm.stop(reason);
    }, SAMPLE_MS);
  };
  return run(onSpawn).finally(() => clearInterval(sampler));
}

function reasonToStop(
  { timeout, isOutdated }: RenderLimits,
  { pid }: HelmProcess,
  elapsedMs: number,
): Error | undefined {
  if (elapsedMs > SLOW_RENDER_MS && isOutdated()) return new Interrupted();
  if (elapsedMs < timeout) return undefined;
  const tooSlow = `Helm did not finish rendering the chart within the timeout of ${formatDuration(timeout)}`;
  // A short timeout is meant for hooks and health, and must not fail an ordinary render on a busy node.
  if ((processStateOf(pid)?.cpuMs ?? 0) > LONG_RUN_CPU_MS) {
    return new LimitExceeded(
      `${tooSlow}. Look for a loop in its templates that these values make too long, or raise \`timeout\` in watches.yaml`,
    );
  }
  const isWaitingForApi = elapsedMs > timeout + API_GRACE_MS;
  return isWaitingForApi ? new HelmStopped(`${tooSlow}, probably because the API server is slow`) : undefined;
}

function hasNewerInputs({ context, observation, slot }: ActionInput): boolean {
  const choice = context.watchContext.charts.choose();
  const hasNewChart = choice.state === 'ready' && choice.chart.digest !== observation.target.chart?.digest;
  const hasNewSpec = context.resource.metadata.generation !== observation.resource.metadata.generation;
  return hasNewChart || hasNewSpec || slot?.isOutdated() === true;
}

/** The cluster's version and APIs, which `helm template` does not look up by itself. */
export async function capabilitiesOf({
  client,
  discovery,
}: Pick<Services, 'client' | 'discovery'>): Promise<Capabilities> {
  const { gitVersion } = await client.read<{ gitVersion: string }>('/version');
  const served = await discovery.all();
  const apiVersions = [...new Set(served.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]))];
  return { kubeVersion: gitVersion, apiVersions };
}
