import { pMapIterable } from 'p-map';
import type { Explanation } from '../../api/reasons.ts';
import { messageOf } from '../../formats/errors.ts';
import { keyOf } from '../../kube/object.ts';
import { watchId } from '../../watches/watch.ts';
import { labelOf, type DiffContext, type DiffError, type ProposedResource } from './context.ts';
import { predict, type Prediction } from './predict.ts';
import { restartsOf } from './restarts.ts';
import { unifiedDiff, type Line } from './unified.ts';

/** Each may need a helm process of about 70 MiB. */
const RELEASES_AT_ONCE = 4;

/** What would happen to one resource's release. Its texts are masked, so every output format may show all of them. */
export interface Comparison {
  /** `Kind namespace/name`. */
  subject: string;
  resource: { apiVersion: string; kind: string; namespace?: string; name: string };
  notes: string[];
  /** Why a change that is due would not be applied. */
  holds: Explanation[];
  lostValues: string[];
  restarts: string[];
  isRisky: boolean;
  checkedUpTo?: Prediction['checkedUpTo'];
  /** Absent if the release stays as it is. */
  change?: { release: string; summary: string; lines: Line[] };
}

/** Compares several releases at once, and yields the results in the order of the entries. */
export async function* compareAll(
  entries: (ProposedResource | DiffError)[],
  context: DiffContext,
): AsyncGenerator<Comparison | DiffError> {
  /** The resource that changes each release. */
  const changedBy = new Map<string, string>();
  for await (const result of pMapIterable(entries, (each) => compare(each, context), {
    concurrency: RELEASES_AT_ONCE,
  })) {
    context.signal.throwIfAborted();
    const release = 'error' in result ? undefined : result.change?.release;
    const other = release && changedBy.get(release);
    if (release && !other) changedBy.set(release, result.subject);
    yield other
      ? {
          subject: result.subject,
          error: `${other} would take the release ${release} too. Give one of them another name`,
        }
      : result;
  }
}

async function compare(entry: ProposedResource | DiffError, context: DiffContext): Promise<Comparison | DiffError> {
  if ('error' in entry) return entry;
  let subject = `the watch of ${watchId(entry.watch)}`;
  try {
    await context.project.load(entry.watch);
    subject = labelOf(entry.resource);
    const { apiVersion, kind, metadata } = entry.resource;
    const { notes, change, effects, checkedUpTo, holds: waits = [] } = await predict(entry, context);
    const mask = (text: string): string => change?.mask(text) ?? text;
    const holds = [...waits, ...(effects?.holds ?? [])];
    const restarts = change ? new Set([...restartsOf(change), ...(effects?.recreatedWorkloads ?? [])]) : [];
    const lines = change ? unifiedDiff(change) : undefined;
    const sameObjects = lines?.length === 0 ? ['It gets a new revision, in which no object differs'] : [];
    return {
      subject,
      resource: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name },
      notes: [...[...notes, ...(effects?.notes ?? [])].map(mask), ...sameObjects],
      holds: holds.map(({ reason, message }) => ({ reason, message: mask(message) })),
      lostValues: effects?.lostValues.map(mask) ?? [],
      restarts: [...restarts].map(mask),
      isRisky: holds.length > 0 || effects?.isRisky === true,
      checkedUpTo,
      change: change && lines && { release: keyOf(change.release), summary: change.summary, lines },
    };
  } catch (error) {
    return { subject, error: messageOf(error) };
  }
}
